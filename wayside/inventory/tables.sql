-- Format 1. Surveys, history and corrections are the record; `assets` is worked out from them.

CREATE TABLE surveys (
    number INTEGER PRIMARY KEY,
    entry TEXT NOT NULL,  -- a SurveyEntry
    schema TEXT NOT NULL  -- the categories and attributes that it was read with
);

CREATE TABLE frames (
    survey INTEGER NOT NULL REFERENCES surveys ON DELETE CASCADE,
    image TEXT NOT NULL, width INTEGER NOT NULL, height INTEGER NOT NULL, station INTEGER NOT NULL,
    x REAL NOT NULL, y REAL NOT NULL, z REAL NOT NULL
);
CREATE INDEX frames_of_survey ON frames (survey);

-- Every id that was ever given, so that none is given twice.
CREATE TABLE ids (id TEXT PRIMARY KEY) WITHOUT ROWID;

CREATE TABLE history (
    asset_id TEXT NOT NULL REFERENCES ids,
    survey INTEGER NOT NULL REFERENCES surveys ON DELETE CASCADE,
    change TEXT NOT NULL,
    reasons TEXT NOT NULL,
    record TEXT,  -- an Asset without its boxes; NULL when the survey did not find it
    boxes TEXT,
    UNIQUE (asset_id, survey)
);

-- Only ever added to. No run writes here.
CREATE TABLE corrections (
    number INTEGER PRIMARY KEY,
    asset_id TEXT NOT NULL REFERENCES ids,
    entry TEXT NOT NULL  -- a Correction
);
CREATE INDEX corrections_of_asset ON corrections (asset_id);

-- Each asset as it stands now: its last record, with people's corrections.
CREATE TABLE assets (
    id TEXT PRIMARY KEY REFERENCES ids,
    category TEXT NOT NULL, x REAL NOT NULL, y REAL NOT NULL, z REAL NOT NULL,
    status TEXT NOT NULL, change TEXT NOT NULL, confidence REAL NOT NULL, source TEXT NOT NULL,
    seen_in INTEGER NOT NULL, corrected INTEGER NOT NULL, boxes INTEGER NOT NULL, crop TEXT NOT NULL,
    defects TEXT NOT NULL, suspected TEXT NOT NULL,
    height_m REAL, width_m REAL, depth_m REAL, mounting_height_m REAL, centre_height_m REAL,
    facing_deg REAL, lean_deg REAL, reflectivity REAL,
    attributes TEXT NOT NULL
);

CREATE TABLE work_orders (rank INTEGER PRIMARY KEY, entry TEXT NOT NULL);

CREATE TABLE revision (number INTEGER NOT NULL);
INSERT INTO revision VALUES (0);
