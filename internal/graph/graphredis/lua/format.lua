-- The format's number, and what a marker has behind the identity where Redis is the
-- authority: the number of buckets, some flags, and the bytes in all buckets.

local FORMAT, TABLE, MIGRATING, HAS_PRIVATE, LOADING, IMPORTING = 2, '>I4BI6', 1, 2, 4, 8

