# Exactly the URLs of a list, and where they redirect to.
scope: page
