"""The review console: a feed fills a ledger, views read it, and the pages and the JSON API show the same views."""
