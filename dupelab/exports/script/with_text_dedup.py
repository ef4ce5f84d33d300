"""text-dedup's MinHash command, for its clusters only: its own filter can remove every copy of a text."""

import json
import os
import pickle
import subprocess
import sys

from dupelab.exports.script.command import Options
from dupelab.exports.script.job import Job, locations_in
from dupelab.exports.script.keeping import Removals, keep_one_of_each

CONFIG_TOML = """
[input]
input_type = "local_files"
file_type = "parquet"
read_arguments = {{ path = "parquet", data_files = {files}, split = "train", cache_dir = "cache" }}

[algorithm]
algorithm_name = "minhash"
text_column = "text"
{options}

[output]
output_dir = "clustered"
skip_filtering = true
save_clusters = true

[debug]
enable_profiling = false
"""


def find_removals(job: Job, options: Options) -> Removals:
    staged = job.stage(job.as_words)
    files = json.dumps([f"staged/{path.name}" for path in staged])
    lines = [f"{key} = {json.dumps(value)}" for key, value in (options | {"num_proc": job.workers}).items()]
    (job.work / "config.toml").write_text(CONFIG_TOML.format(files=files, options="\n".join(lines)))
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    subprocess.run([sys.executable, "-m", "text_dedup.minhash"], cwd=job.work, env=offline, check=True)
    clusters = pickle.loads((job.work / "clustered" / "clusters.pickle").read_bytes())
    locations = locations_in(staged)
    return keep_one_of_each(job, ((locations[index], cluster) for index, cluster in clusters.items()))
