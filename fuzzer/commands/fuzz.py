"""The default command: a campaign."""

import os
import secrets
from argparse import Namespace

from fuzzer.campaign import journal
from fuzzer.campaign.display import Display
from fuzzer.campaign.loop import Campaign
from fuzzer.campaign.tally import Tally
from fuzzer.commands.budget import DEFAULT_BUDGET_S, start_clock
from fuzzer.commands.request import read_request
from fuzzer.execution import toolchains
from fuzzer.findings.corpus import Corpus
from fuzzer.terminal import write_json


def run(arguments: Namespace) -> int:
    toolchain = toolchains.resolve(arguments.toolchain)
    request = read_request(arguments, toolchain, arguments.backend or ())
    corpus = Corpus(arguments.corpus)
    corpus.prepare()
    deadline = start_clock(arguments.budget or (None if arguments.cases else DEFAULT_BUDGET_S))
    tally = Tally(secrets.randbelow(10**9) if arguments.seed is None else arguments.seed)
    jobs = arguments.jobs or len(os.sched_getaffinity(0))
    try:
        with Display(tally, deadline) as display:
            campaign = Campaign(request, corpus, tally, deadline, display.notify)
            campaign.run(arguments.cases, jobs, display.tick)
    finally:
        if tally.cases:
            journal.record(corpus, tally.as_json())
        write_json(arguments.json, tally.as_json())
    return 1 if tally.new else 0
