# The site as a search engine sees it: on a phone, without cookies, by real links alone.
scope: host
device: mobile
cookies: false
click: false
consent: ignore
follow_scripted: false
obey_nofollow: true
sitemap_rules: strict
