-- An inventory as release 0.1 wrote it. Every later release must open it, so never write this file again.
PRAGMA application_id = 1466005875;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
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
INSERT INTO "assets" VALUES('TS-001','traffic_sign',500005.0,4000006.0,2.6,'verified','changed',1.0,'survey',2,1,1,'evidence/a.jpg','damaged','',0.7,0.7,NULL,NULL,2.6,NULL,NULL,NULL,'{"condition": "damaged"}');
INSERT INTO "assets" VALUES('TS-002','traffic_sign',500020.0,4000020.0,20.0,'verified','',1.0,'person',2,1,0,'','','',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{}');
CREATE TABLE corrections (
    number INTEGER PRIMARY KEY,
    asset_id TEXT NOT NULL REFERENCES ids,
    entry TEXT NOT NULL  -- a Correction
);
INSERT INTO "corrections" VALUES(1,'TS-001','{"asset_id":"TS-001","kind":"accept","who":"depot","at":"2027-01-02T17:56:04Z","survey":2,"note":"","attribute":null,"value":null,"was":null,"category":null,"position":null,"into":null,"asset":null}');
INSERT INTO "corrections" VALUES(2,'TS-002','{"asset_id":"TS-002","kind":"add","who":"depot","at":"2027-01-02T17:56:04Z","survey":2,"note":"","attribute":null,"value":null,"was":null,"category":null,"position":null,"into":null,"asset":{"id":"TS-002","category":"traffic_sign","position":[500020.0,4000020.0,20.0],"covariance_m2":null,"confidence":1.0,"status":"review","change":null,"source":"person","observations":[],"views":[],"points":null,"measurements":{},"attributes":{},"checks":[],"requests":[]}}');
CREATE TABLE frames (
    survey INTEGER NOT NULL REFERENCES surveys ON DELETE CASCADE,
    image TEXT NOT NULL, width INTEGER NOT NULL, height INTEGER NOT NULL, station INTEGER NOT NULL,
    x REAL NOT NULL, y REAL NOT NULL, z REAL NOT NULL
);
INSERT INTO "frames" VALUES(1,'0.jpg',400,200,0,500000.0,4000000.0,2.4);
INSERT INTO "frames" VALUES(1,'1.jpg',400,200,1,500005.0,4000000.0,2.4);
INSERT INTO "frames" VALUES(1,'2.jpg',400,200,2,500010.0,4000000.0,2.4);
INSERT INTO "frames" VALUES(1,'3.jpg',400,200,3,500015.0,4000000.0,2.4);
INSERT INTO "frames" VALUES(1,'4.jpg',400,200,4,500020.0,4000000.0,2.4);
INSERT INTO "frames" VALUES(1,'5.jpg',400,200,5,500025.0,4000000.0,2.4);
INSERT INTO "frames" VALUES(1,'6.jpg',400,200,6,500030.0,4000000.0,2.4);
INSERT INTO "frames" VALUES(1,'7.jpg',400,200,7,500035.0,4000000.0,2.4);
INSERT INTO "frames" VALUES(1,'8.jpg',400,200,8,500040.0,4000000.0,2.4);
INSERT INTO "frames" VALUES(2,'0.jpg',400,200,0,500000.0,4000000.0,2.4);
INSERT INTO "frames" VALUES(2,'1.jpg',400,200,1,500005.0,4000000.0,2.4);
INSERT INTO "frames" VALUES(2,'2.jpg',400,200,2,500010.0,4000000.0,2.4);
INSERT INTO "frames" VALUES(2,'3.jpg',400,200,3,500015.0,4000000.0,2.4);
INSERT INTO "frames" VALUES(2,'4.jpg',400,200,4,500020.0,4000000.0,2.4);
INSERT INTO "frames" VALUES(2,'5.jpg',400,200,5,500025.0,4000000.0,2.4);
INSERT INTO "frames" VALUES(2,'6.jpg',400,200,6,500030.0,4000000.0,2.4);
INSERT INTO "frames" VALUES(2,'7.jpg',400,200,7,500035.0,4000000.0,2.4);
INSERT INTO "frames" VALUES(2,'8.jpg',400,200,8,500040.0,4000000.0,2.4);
CREATE TABLE history (
    asset_id TEXT NOT NULL REFERENCES ids,
    survey INTEGER NOT NULL REFERENCES surveys ON DELETE CASCADE,
    change TEXT NOT NULL,
    reasons TEXT NOT NULL,
    record TEXT,  -- an Asset without its boxes; NULL when the survey did not find it
    boxes TEXT,
    UNIQUE (asset_id, survey)
);
INSERT INTO "history" VALUES('TS-001',1,'','[]','{"id":"TS-001","category":"traffic_sign","position":[500005.0,4000006.0,2.6],"covariance_m2":null,"confidence":1.0,"status":"verified","change":null,"source":"survey","views":[{"image":"0.jpg","xyxy":[10.0,20.0,30.0,60.0],"range_m":9.0,"bearing_deg":0.0,"crop":"evidence/a.jpg","context":null}],"points":null,"measurements":{"width_m":{"value":0.7,"sigma":null},"height_m":{"value":0.7,"sigma":null},"centre_height_m":{"value":2.6,"sigma":null},"point_count":{"value":200.0,"sigma":null}},"attributes":{"condition":{"value":"intact","confidence":0.95,"best_guess":"intact","sources":[],"views":[],"exemplars":[]}},"checks":[{"name":"rays","outcome":"pass","reason":"Six rays agree."}],"requests":[{"kind":"closer_crop","round":1,"reason":"Unsure.","subject":null,"reply":"Sure."}]}','[{"image":"0.jpg","xyxy":[10.0,20.0,30.0,60.0],"score":1.0,"detected":true}]');
INSERT INTO "history" VALUES('TS-001',2,'changed','["condition went from intact to damaged."]','{"id":"TS-001","category":"traffic_sign","position":[500005.0,4000006.0,2.6],"covariance_m2":null,"confidence":1.0,"status":"verified","change":"changed","source":"survey","views":[{"image":"0.jpg","xyxy":[10.0,20.0,30.0,60.0],"range_m":9.0,"bearing_deg":0.0,"crop":"evidence/a.jpg","context":null}],"points":null,"measurements":{"width_m":{"value":0.7,"sigma":null},"height_m":{"value":0.7,"sigma":null},"centre_height_m":{"value":2.6,"sigma":null},"point_count":{"value":200.0,"sigma":null}},"attributes":{"condition":{"value":"damaged","confidence":0.95,"best_guess":"damaged","sources":[],"views":[],"exemplars":[]}},"checks":[{"name":"rays","outcome":"pass","reason":"Six rays agree."}],"requests":[{"kind":"closer_crop","round":1,"reason":"Unsure.","subject":null,"reply":"Sure."}]}','[{"image":"0.jpg","xyxy":[10.0,20.0,30.0,60.0],"score":1.0,"detected":true}]');
CREATE TABLE ids (id TEXT PRIMARY KEY) WITHOUT ROWID;
INSERT INTO "ids" VALUES('TS-001');
INSERT INTO "ids" VALUES('TS-002');
CREATE TABLE revision (number INTEGER NOT NULL);
INSERT INTO "revision" VALUES(5);
CREATE TABLE surveys (
    number INTEGER PRIMARY KEY,
    entry TEXT NOT NULL,  -- a SurveyEntry
    schema TEXT NOT NULL  -- the categories and attributes that it was read with
);
INSERT INTO "surveys" VALUES(1,'{"number":1,"kind":"survey","name":"first","date":"2026-03-06","fingerprint":"f1793572d0c4afdee998810e6f89a857","results_digest":"0f5ad7c8f48adf4fb323d29f0bdcc708343a522db6b55c0bbbb9530f6265c196","folder":"first","crs":{"own":"EPSG:32610","metric":"EPSG:32610"},"models":{"vlm":"first"},"notes":[],"offset_m":[0.0,0.0,0.0],"recorded_at":"2027-01-02T17:56:04Z"}','{"categories":{"traffic_sign":{"prefix":"TS","aliases":["sign","road sign"],"purpose":"Tells road users the rules, the hazards ahead and the way.","form":"mounted","height_m":[0.12,4.0],"width_m":[0.2,8.0],"centre_height_m":[0.5,9.0],"attributes":{"type":{"values":["prohibit","mandatory","warning","guide","other"],"passing":false,"defects":{},"question":"What kind of traffic sign is this?","phrases":{"prohibit":"a regulatory traffic sign that forbids something, such as stop, no entry, no parking or a speed limit","mandatory":"a round blue mandatory traffic sign with a white arrow","warning":"a triangular or yellow diamond warning traffic sign","guide":"a direction, street name or information sign","other":"the blank back of a traffic sign"},"multiple":false,"subtle":false,"measured":null},"color":{"values":["red","blue","yellow","white","green"],"passing":false,"defects":{},"question":"What is the main colour of the sign?","phrases":{},"multiple":true,"subtle":false,"measured":null},"shape":{"values":["circle","triangle","square","octagon","diamond"],"passing":false,"defects":{},"question":"What shape is the sign?","phrases":{"circle":"a round traffic sign","triangle":"a triangular traffic sign","square":"a square or rectangular traffic sign","octagon":"an octagonal stop sign","diamond":"a diamond-shaped traffic sign"},"multiple":false,"subtle":false,"measured":null},"surface":{"values":["clear","faded"],"passing":false,"defects":{"faded":"faded"},"question":"Is the face of the sign clear or faded?","phrases":{"clear":"a traffic sign with bright, fresh colours","faded":"a faded, sun-bleached traffic sign"},"multiple":false,"subtle":true,"measured":null},"posture":{"values":["upright","tilted"],"passing":false,"defects":{"tilted":"tilted"},"question":"Is the traffic sign upright or tilted?","phrases":{"upright":"a traffic sign standing straight","tilted":"a traffic sign leaning over"},"multiple":false,"subtle":true,"measured":{"by":"lean_deg","limit":5.0,"below":"upright","above":"tilted"}},"condition":{"values":["intact","damaged"],"passing":false,"defects":{"damaged":"damaged"},"question":"Is the traffic sign intact or damaged?","phrases":{"intact":"a traffic sign in good condition","damaged":"a bent, broken traffic sign"},"multiple":false,"subtle":true,"measured":null}},"texts":{"legend":"What is written on the sign? Give only its words and numbers."}}}}');
INSERT INTO "surveys" VALUES(2,'{"number":2,"kind":"survey","name":"second","date":"2026-03-06","fingerprint":"3d89019faee8d181bcd9551728f80fbd","results_digest":"e409a5c341a3b67f03fb7f0a277c19ac98901b0941552adf82fa7c72e033bf11","folder":"second","crs":{"own":"EPSG:32610","metric":"EPSG:32610"},"models":{"vlm":"first"},"notes":["With no cloud to show that a place is empty, assets that were not found are not_seen, never missing."],"offset_m":[0.0,0.0,0.0],"recorded_at":"2027-01-02T17:56:04Z"}','{"categories":{"traffic_sign":{"prefix":"TS","aliases":["sign","road sign"],"purpose":"Tells road users the rules, the hazards ahead and the way.","form":"mounted","height_m":[0.12,4.0],"width_m":[0.2,8.0],"centre_height_m":[0.5,9.0],"attributes":{"type":{"values":["prohibit","mandatory","warning","guide","other"],"passing":false,"defects":{},"question":"What kind of traffic sign is this?","phrases":{"prohibit":"a regulatory traffic sign that forbids something, such as stop, no entry, no parking or a speed limit","mandatory":"a round blue mandatory traffic sign with a white arrow","warning":"a triangular or yellow diamond warning traffic sign","guide":"a direction, street name or information sign","other":"the blank back of a traffic sign"},"multiple":false,"subtle":false,"measured":null},"color":{"values":["red","blue","yellow","white","green"],"passing":false,"defects":{},"question":"What is the main colour of the sign?","phrases":{},"multiple":true,"subtle":false,"measured":null},"shape":{"values":["circle","triangle","square","octagon","diamond"],"passing":false,"defects":{},"question":"What shape is the sign?","phrases":{"circle":"a round traffic sign","triangle":"a triangular traffic sign","square":"a square or rectangular traffic sign","octagon":"an octagonal stop sign","diamond":"a diamond-shaped traffic sign"},"multiple":false,"subtle":false,"measured":null},"surface":{"values":["clear","faded"],"passing":false,"defects":{"faded":"faded"},"question":"Is the face of the sign clear or faded?","phrases":{"clear":"a traffic sign with bright, fresh colours","faded":"a faded, sun-bleached traffic sign"},"multiple":false,"subtle":true,"measured":null},"posture":{"values":["upright","tilted"],"passing":false,"defects":{"tilted":"tilted"},"question":"Is the traffic sign upright or tilted?","phrases":{"upright":"a traffic sign standing straight","tilted":"a traffic sign leaning over"},"multiple":false,"subtle":true,"measured":{"by":"lean_deg","limit":5.0,"below":"upright","above":"tilted"}},"condition":{"values":["intact","damaged"],"passing":false,"defects":{"damaged":"damaged"},"question":"Is the traffic sign intact or damaged?","phrases":{"intact":"a traffic sign in good condition","damaged":"a bent, broken traffic sign"},"multiple":false,"subtle":true,"measured":null}},"texts":{"legend":"What is written on the sign? Give only its words and numbers."}}}}');
CREATE TABLE work_orders (rank INTEGER PRIMARY KEY, entry TEXT NOT NULL);
INSERT INTO "work_orders" VALUES(1,'{"rank":1,"asset_id":"TS-001","category":"traffic_sign","finding":"damaged","action":"repair","task":"Repair or replace it","priority":3,"priority_name":"routine","due":"2026-04-03","deadline_basis":"Wayside''s default policy (policy, not a standard): within 28 days, from 2026-03-06","sure":true,"confidence":0.95,"evidence":"condition is damaged (95%; from the survey).","crop":"evidence/a.jpg","clause_id":"1b5186dea043","citation":"MUTCD 11th edition, 2A.19 (paraphrased)","clause_text":"Maintenance of signs. A damaged or worn sign is replaced, and signs are kept clear of plants that obstruct them. No deadline is given."}');
CREATE INDEX frames_of_survey ON frames (survey);
CREATE INDEX corrections_of_asset ON corrections (asset_id);
COMMIT;
