"""semhash on precomputed vectors, with its default index: HNSW from usearch."""

import numpy as np
from pyarrow.parquet import read_table
from semhash import SemHash

from benchmarks.speed.peers.files import write_kept
from benchmarks.speed.peers.job import Job

if __name__ == "__main__":
    job = Job.from_arguments()
    column = read_table(job.files, columns=["vector"])["vector"].combine_chunks()
    vectors = column.flatten().to_numpy().reshape(len(column), -1)
    index = SemHash.from_embeddings(vectors, list(map(str, range(len(vectors)))), model=None)
    keep = np.zeros(len(vectors), bool)
    keep[list(map(int, index.self_deduplicate(job.setting.cosine).selected))] = True
    write_kept(job, keep)
