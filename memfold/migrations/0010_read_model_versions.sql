ALTER TABLE read_models
    ADD version integer NOT NULL DEFAULT 1, -- that built it
    ADD bridged_to integer NOT NULL DEFAULT 1, -- the version whose code can read and write its tables
    -- Of the rebuild that is to replace it with the newer version:
    ADD rebuilt_streams bigint,
    ADD rebuild_error text,
    ADD rebuild_after timestamptz;
