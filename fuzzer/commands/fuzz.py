"""The default command: a campaign."""

import os
import secrets
from argparse import Namespace

from fuzzer.backends.backend import Mode
from fuzzer.campaign.display import Display
from fuzzer.campaign.loop import Campaign
from fuzzer.campaign.startup import Request, every_platform
from fuzzer.campaign.tally import Tally
from fuzzer.commands.budget import DEFAULT_BUDGET_S, start_clock
from fuzzer.execution import toolchains
from fuzzer.families.scope import Scope, catalogue
from fuzzer.findings.corpus import Corpus
from fuzzer.terminal import write_json


def run(arguments: Namespace) -> int:
    toolchain = toolchains.resolve(arguments.toolchain)
    known = catalogue(every_platform(toolchain))
    request = Request(
        toolchain,
        arguments.backend or (),
        Mode(arguments.mode) if arguments.mode else None,
        arguments.arch or (),
        Scope.parse(arguments.only or (), arguments.without or (), known),
    )
    _ = request.options  # refuses an impossible request before anything is created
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
        write_json(arguments.json, tally.as_json())
    return 1 if tally.new else 0
