# A test site, whose robots.txt and noindex are there to keep search engines out.
scope: host
robots: ignore
obey_noindex: false
obey_nofollow: false
