"""Recurrent layers beside PyTorch, JAX and onnxruntime.

    python benchmarks/layers.py [train infer custom packed stream] [--drawn N --seed S]

Each peer runs in its own process at each thread count. All take turns for several rounds, since a virtual machine's
speed drifts, and the best time of each counts. Results must agree before a time is reported. Training is a forward and
a backward pass, with the gradients of the input and of all weights.
"""

import argparse
import json
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from peers import GATES

# steps, batch, input, hidden
GRID = [
    (100, 1, 16, 32),
    (500, 32, 2, 64),
    (50, 32, 48, 48),
    (100, 32, 64, 128),
    (100, 64, 64, 256),
    (35, 20, 512, 512),
]
STREAMED = [(1, 1, 16, 32), (1, 1, 64, 128), (1, 1, 256, 512)]
CUSTOM = ["lstm_peephole", "lstm_layer_norm", "gru_textbook", "mgu"]
# mode: ours, then the peers
PEERS = {
    "train": ["unrolled", "torch", "jax"],
    "infer": ["unrolled", "torch", "jax", "onnxruntime"],
    "custom": ["unrolled", "torch", "jax"],
    "packed": ["unrolled", "torch"],
    "stream": ["layer", "onnxruntime"],
    "stream-torch": ["unrolled", "torch"],
}
CORES = sorted(os.sched_getaffinity(0))
SGEMM = """
import timeit, numpy as np
a = np.ones((2048, 2048), np.float32)
print(2 * 2048**3 / min(timeit.repeat(lambda: a @ a, number=1, repeat=10)) / 1e9)
"""


def drawn_shapes(count, seed):
    rng, shapes = random.Random(seed), []
    while len(shapes) < count:
        ranges = ((10, 2000), (1, 256), (1, 512), (8, 1024))
        steps, batch, inputs, hidden = (round(math.exp(rng.uniform(math.log(a), math.log(b)))) for a, b in ranges)
        if 24 * steps * batch * hidden * (inputs + hidden) <= 20e9:
            shapes.append((steps, batch, inputs, hidden))
    return shapes


def flop(case):
    forward = (
        2 * GATES[case["cell"]] * case["steps"] * case["batch"] * case["hidden"] * (case["input"] + case["hidden"])
    )
    return forward * {"train": 3, "custom": 3, "packed": 3 * 0.6}.get(case["mode"], 1)


def measure(peer, cases, budget, thread_counts):
    with tempfile.TemporaryDirectory() as folder:
        path, runs = Path(folder, "cases.json"), []
        path.write_text(json.dumps(cases))
        for threads in thread_counts:
            printed = subprocess.check_output(
                [sys.executable, "-W", "ignore", Path(__file__).with_name("peers.py"), peer, str(budget), path],
                env={**os.environ, "OMP_NUM_THREADS": str(threads)},
                preexec_fn=lambda threads=threads: os.sched_setaffinity(0, CORES[:threads]),
            )
            runs.append([json.loads(line) for line in printed.splitlines()])
    return fastest(runs)


def fastest(runs):
    return [min(results, key=lambda result: result["seconds"]) for results in zip(*runs, strict=True)]


def cases_for(mode, shapes):
    shapes = STREAMED if mode.startswith("stream") else [s for s in shapes if mode != "packed" or s[1] > 1]
    return [
        {
            "mode": mode.partition("-")[0],
            "cell": cell,
            **dict(zip(("steps", "batch", "input", "hidden"), shape, strict=True)),
        }
        for shape in shapes
        for cell in (CUSTOM if mode == "custom" else ["rnn", "gru", "lstm"])
    ]


def report(mode, cases, sgemm, budget, rounds):
    ours, *peers = PEERS[mode]
    threads = {ours: [len(CORES)]} | {peer: sorted({1, len(CORES)}) for peer in peers}
    turns = [{name: measure(name, cases, budget, counts) for name, counts in threads.items()} for _ in range(rounds)]
    found = {name: fastest([turn[name] for turn in turns]) for name in threads}
    print(f"\n{mode}\n\n| cell | steps, batch, input, hidden | ours, ms | best peer, ms | ratio | of sgemm |")
    print("|---" * 6 + "|")
    ratios = []
    for index, (case, own) in enumerate(zip(cases, found[ours], strict=True)):
        for peer in peers:
            for got, expected in zip(own["samples"], found[peer][index]["samples"], strict=True):
                # A LayerNorm cell at random weights is chaotic, so rounding grows along a sequence.
                compared = 3 if case["cell"] == "lstm_layer_norm" else None
                if not (compared and got is not own["samples"][0]):
                    tolerance = 2e-3 * np.abs(expected).max()
                    np.testing.assert_allclose(
                        got[:compared], expected[:compared], atol=tolerance, err_msg=f"{peer} {case}"
                    )
        best, peer = min((found[peer][index]["seconds"], peer) for peer in peers)
        ratios.append(best / own["seconds"])
        shape = ", ".join(str(case[key]) for key in ("steps", "batch", "input", "hidden"))
        times = f"{own['seconds'] * 1e3:.3g} | {best * 1e3:.3g} {peer}"
        share = flop(case) / own["seconds"] / 1e9 / sgemm
        print(f"| {case['cell']} | {shape} | {times} | {ratios[-1]:.2f} | {share:.0%} |")
    print(f"\n{mode}: geometric mean {statistics.geometric_mean(ratios):.2f}, lowest {min(ratios):.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("modes", nargs="*", default=list(PEERS), help=", ".join(PEERS))
    parser.add_argument("--drawn", type=int, metavar="N", help="draw N shapes log-uniformly, instead of the fixed six")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--budget", type=float, default=0.15, help="seconds for each timing")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    sgemm = float(subprocess.check_output([sys.executable, "-c", SGEMM]))
    print(f"{len(CORES)} cores; large sgemm {sgemm:.0f} GFLOP/s")
    for mode in options.modes:
        shapes = drawn_shapes(options.drawn, options.seed) if options.drawn else GRID
        report(mode, cases_for(mode, shapes), sgemm, options.budget, options.rounds)


if __name__ == "__main__":
    main()
