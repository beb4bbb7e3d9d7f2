BEGIN TRANSACTION;
CREATE TABLE traineta_ledger (
	run_id TEXT NOT NULL, 
	storage TEXT NOT NULL, 
	bandwidth DOUBLE NOT NULL, 
	expires DOUBLE NOT NULL, 
	PRIMARY KEY (run_id)
);
CREATE TABLE traineta_peaks (
	storage TEXT NOT NULL, 
	bandwidth DOUBLE NOT NULL, 
	PRIMARY KEY (storage)
);
INSERT INTO "traineta_peaks" VALUES('nfs server:/data',1000000000.0);
CREATE TABLE traineta_runs (
	run_id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	started DOUBLE NOT NULL, 
	outcome TEXT, 
	resumes TEXT, 
	workload TEXT, 
	job TEXT, 
	checks INTEGER NOT NULL, 
	is_timed BOOLEAN NOT NULL, 
	is_listed BOOLEAN NOT NULL, 
	journal_bytes BIGINT NOT NULL, 
	vouched DOUBLE, 
	card TEXT NOT NULL, 
	summary TEXT NOT NULL, 
	PRIMARY KEY (run_id)
);
INSERT INTO "traineta_runs" VALUES('imported','sample',1767225600.0,'finished',NULL,NULL,NULL,3,0,1,681,NULL,'{"run_id": "imported", "name": "sample", "journal": "/home/user/runs/imported.jsonl", "hosts": [], "vitals": {"began": 1767225600.0, "heard": 1767225600.0, "usual_silence_s": 0.0, "place": {"host": "", "user": "", "pid": null, "job": null, "restarts": 0, "is_monitored": false}, "killed": null, "vouched": null}, "outcome": "finished", "elapsed_s": 0.0, "unit": "epoch", "done": 3.0, "end": 3.0, "cap": 3, "fraction": 1.0, "stop": {"estimate": 3.0, "low": 3.0, "high": 3.0}, "remaining_s": [], "slowest": null, "reason": "The run has finished."}','{"run_id": "imported", "name": "sample", "started": 1767225600.0, "outcome": "finished", "resumes": null, "rule": null, "mode": "max", "max_checks": 3, "epoch_batches": null, "seconds_per_leg": {}, "settling": {}, "values": [0.25, 0.5, 0.75], "lrs": [null, null, null], "train_losses": [null, null, null], "profile": null}');
INSERT INTO "traineta_runs" VALUES('monitored','sample',1767225600.0,'finished',NULL,'0000000000000000000000000000000000000000000000000000000000000000','77_1',0,0,1,2507,NULL,'{"run_id": "monitored", "name": "sample", "journal": "/home/user/runs/monitored.jsonl", "hosts": ["node1"], "vitals": {"began": 1767225600.0, "heard": 1767225645.0, "usual_silence_s": 10.0, "place": {"host": "node1", "user": "user", "pid": 4321, "job": "77_1", "restarts": 1, "is_monitored": false}, "killed": null, "vouched": null}, "outcome": "finished", "elapsed_s": 45.0, "unit": "epoch", "done": 4.0, "end": 4.0, "cap": 4, "fraction": 1.0, "stop": {"estimate": 4.0, "low": 4.0, "high": 4.0}, "remaining_s": [], "slowest": "node2", "reason": "The run has finished."}','{"run_id": "monitored", "name": "sample", "started": 1767225600.0, "outcome": "finished", "resumes": null, "rule": null, "mode": null, "max_checks": null, "epoch_batches": null, "seconds_per_leg": {}, "settling": {}, "values": [], "lrs": [], "train_losses": [], "profile": {"conditions": {"workload": "0000000000000000000000000000000000000000000000000000000000000000", "hardware": "Slurm, partition=main", "storage": "nfs server:/data", "data_kind": ".jpg", "data_bytes": 100000000, "nodes": 2, "epochs": 4}, "source": "epochs", "unit": "epoch", "cap": 4.0, "done": 4.0, "is_whole": true, "lead_s": 5.0, "loading_s": 0.0, "cold_bandwidth": 5000000.0, "steady": {"work": 1.0, "seconds": 10.0, "logical_bytes": 50000000.0, "device_bytes": 50000000.0, "stalled_s": 6.0}, "laps_timed": 3, "doubts": [0.0, 0.0, 0.0, 0.0, 0.5714285714285714, 0.0, 0.3333333333333333], "io_bandwidth": 5000000.0, "load": {"peak": 1000000000.0, "taken": 100000000.0, "rivals": 1}, "stopping": {"rule": {"patience": 2, "min_delta": 0.0, "mode": "min", "kind": "anchor"}, "work_per_check": 1.0, "values": []}}}');
INSERT INTO "traineta_runs" VALUES('tracked','sample',1767225600.0,'finished','earlier',NULL,'77_1',6,1,1,3051,NULL,'{"run_id": "tracked", "name": "sample", "journal": "/home/user/runs/tracked.jsonl", "hosts": ["node1", "node2"], "vitals": {"began": 1767225600.0, "heard": 1767225640.0, "usual_silence_s": 7.0, "place": {"host": "node1", "user": "user", "pid": 4321, "job": "77_1", "restarts": 1, "is_monitored": false}, "killed": 1767229140.0, "vouched": null}, "outcome": "finished", "elapsed_s": 40.0, "unit": "epoch", "done": 6.0, "end": 6.0, "cap": 20, "fraction": 1.0, "stop": {"estimate": 6.0, "low": 6.0, "high": 6.0}, "remaining_s": [], "slowest": null, "reason": "The run has finished."}','{"run_id": "tracked", "name": "sample", "started": 1767225600.0, "outcome": "finished", "resumes": "earlier", "rule": {"patience": 2, "min_delta": 0.0, "mode": "min", "kind": "anchor"}, "mode": "min", "max_checks": 20, "epoch_batches": 8, "seconds_per_leg": {"batch": 1.0, "validation": 2.0, "restart": 1.0}, "settling": {"batch": 1.0, "validation": 1.0, "restart": 1.0}, "values": [0.9, 0.7, 0.6, 0.5, 0.52, 0.55], "lrs": [0.1, 0.1, 0.1, 0.1, 0.1, 0.1], "train_losses": [1.0, 0.8, 0.4, NaN, 0.4, 0.4], "profile": null}');
CREATE TABLE traineta_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT traineta_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "traineta_version" VALUES('0001');
CREATE INDEX ix_traineta_runs_outcome ON traineta_runs (outcome);
CREATE INDEX ix_traineta_runs_resumes ON traineta_runs (resumes);
CREATE INDEX ix_traineta_runs_started ON traineta_runs (started);
CREATE INDEX ix_traineta_runs_workload ON traineta_runs (workload);
CREATE INDEX ix_traineta_runs_name_started ON traineta_runs (name, started);
COMMIT;
