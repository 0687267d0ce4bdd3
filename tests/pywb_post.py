"""Prints what pywb replays for each POST body. Run in an empty folder: pywb_post.py WARC URL BODY..."""

import sys

from pywb.apps.frontendapp import FrontEndApp
from pywb.manager.manager import main as manage
from werkzeug.test import Client

warc, url, *bodies = sys.argv[1:]
manage(["init", "crawl"])
manage(["add", "crawl", warc])
client = Client(FrontEndApp())


def post(body):
    kind = "application/json" if body.startswith("{") else "application/x-www-form-urlencoded"
    return client.post(f"/crawl/id_/{url}", data=body, content_type=kind).get_data(as_text=True)


print("answers:", *map(post, bodies))
