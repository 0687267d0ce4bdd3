-- Format 1 of crawl.db. Times are milliseconds since 1970 unless they are text.

CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

-- The number of URLs in each state, and other running totals.
CREATE TABLE counts (name TEXT PRIMARY KEY, value INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;
INSERT INTO counts (name) VALUES
    ('queued'), ('leased'), ('waiting'), ('captured'), ('redirected'), ('failed'), ('skipped'),
    ('rendered'), ('quota');

CREATE TABLE scope_roots (root TEXT PRIMARY KEY) WITHOUT ROWID;

CREATE TABLE hosts (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    due INTEGER NOT NULL DEFAULT 0, -- no page starts before this
    delay INTEGER NOT NULL DEFAULT 0, -- its Crawl-delay
    queued INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX hosts_with_work ON hosts (due) WHERE queued > 0;

CREATE TABLE urls (
    id INTEGER PRIMARY KEY,
    url TEXT NOT NULL UNIQUE,
    host INTEGER NOT NULL,
    state TEXT NOT NULL,
    reason TEXT, -- why it was skipped or failed
    detail TEXT,
    depth INTEGER NOT NULL,
    seed INTEGER, -- the seed that it descends from; NULL in a seed's own row
    referrer INTEGER,
    target INTEGER, -- where it redirected to
    forwards INTEGER NOT NULL DEFAULT 0,
    reach TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    due INTEGER -- when a waiting URL is queued again
);
CREATE INDEX urls_queued ON urls (host, depth, id) WHERE state = 'queued';
CREATE INDEX urls_waiting ON urls (due) WHERE state = 'waiting';

CREATE TRIGGER url_added AFTER INSERT ON urls BEGIN
    UPDATE counts SET value = value + 1 WHERE name = new.state;
    UPDATE hosts SET queued = queued + 1 WHERE id = new.host AND new.state = 'queued';
END;

CREATE TRIGGER url_moved AFTER UPDATE OF state ON urls WHEN old.state != new.state BEGIN
    UPDATE counts SET value = value - 1 WHERE name = old.state;
    UPDATE counts SET value = value + 1 WHERE name = new.state;
    UPDATE hosts SET queued = queued + (new.state = 'queued') - (old.state = 'queued')
    WHERE id = new.host AND 'queued' IN (old.state, new.state);
END;

CREATE TABLE seed_cookies (seed INTEGER PRIMARY KEY, cookies TEXT NOT NULL);

CREATE TABLE pages (
    url INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    date TEXT NOT NULL,
    status INTEGER NOT NULL,
    mime TEXT,
    rendered INTEGER NOT NULL,
    reach TEXT NOT NULL, -- what its links may dial
    gaps TEXT NOT NULL, -- a JSON list
    title TEXT NOT NULL,
    links TEXT NOT NULL, -- a JSON list
    text TEXT NOT NULL
);

-- What pages have said so far, and how many in a row of each URL shape said nothing new.
CREATE TABLE fingerprints (value INTEGER PRIMARY KEY);
CREATE TABLE stale_runs (shape TEXT PRIMARY KEY, length INTEGER NOT NULL) WITHOUT ROWID;

-- `length` is how much of the file is synced and described by the rows here.
CREATE TABLE warcs (id INTEGER PRIMARY KEY, name TEXT NOT NULL, length INTEGER NOT NULL);

CREATE TABLE records (
    url TEXT NOT NULL,
    date TEXT NOT NULL,
    status INTEGER,
    mime TEXT,
    is_whole INTEGER NOT NULL,
    payload TEXT, -- digest and coding, if revisits may refer to this record
    id TEXT NOT NULL,
    warc INTEGER NOT NULL,
    offset INTEGER NOT NULL,
    line TEXT NOT NULL -- its CDXJ line
);
CREATE INDEX records_by_url ON records (url);
CREATE INDEX records_by_payload ON records (payload) WHERE payload IS NOT NULL;

CREATE TABLE cache (url TEXT PRIMARY KEY, entry TEXT NOT NULL);
