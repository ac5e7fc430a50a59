-- Records as the first release wrote them. Never edit this file.
PRAGMA application_id = 1162758482;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE axes (
            digest TEXT PRIMARY KEY,
            unit TEXT NOT NULL,
            signal TEXT NOT NULL,
            points BLOB NOT NULL
        );
INSERT INTO "axes" VALUES('ec3ca21cfcc3487764d77962601dc28fa61902331f40b9b479d55349d79cc252','nm','absorbance',X'0000000000208C400000000000408F400000000000309140');
CREATE TABLE deliveries (destination TEXT PRIMARY KEY, number INTEGER NOT NULL);
CREATE TABLE records (
            number INTEGER PRIMARY KEY AUTOINCREMENT,
            id TEXT NOT NULL,
            time TEXT NOT NULL,
            kind TEXT NOT NULL,
            about INTEGER,
            sample TEXT NOT NULL COLLATE NOCASE,
            operator TEXT NOT NULL COLLATE NOCASE,
            note TEXT NOT NULL,
            instrument TEXT NOT NULL,
            simulated INTEGER NOT NULL,
            model TEXT NOT NULL,
            model_checksum TEXT NOT NULL,
            outcome TEXT NOT NULL,
            results TEXT NOT NULL,
            details TEXT NOT NULL,
            axis TEXT,
            spectra BLOB,
            hash TEXT NOT NULL
        );
INSERT INTO "records" VALUES(1,'f389a3a4-1de9-4aaa-bb1d-986bfe361137','2027-01-02T18:12:23.144Z','scan',NULL,'Süd 1','','','',1,'','','pass','[{"status":"ok","verdict":"pass"}]','{"faults":[],"cautions":[]}','ec3ca21cfcc3487764d77962601dc28fa61902331f40b9b479d55349d79cc252',X'000000000000E03F000000000000D03F000000000000C03F','93814bf8be496ea2bfc7e1f493e4bf33dcd72c718d166d3f6da6b16299f6b931');
INSERT INTO "records" VALUES(2,'80146bee-985b-4e28-a294-7a238c3c5517','2027-01-02T18:12:23.162Z','laboratory',1,'Süd 1','','','',1,'','','','[]','{"laboratory":{"fat":"17.2"}}',NULL,NULL,'4583a3cd413f3200466095b1c45fe64188611fe639b1f73896e2664741d6512e');
CREATE INDEX by_time ON records (time);
CREATE INDEX by_sample ON records (sample);
CREATE INDEX by_kind ON records (kind);
CREATE INDEX by_subject ON records (about) WHERE about IS NOT NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('records',2);
COMMIT;
