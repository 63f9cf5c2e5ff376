"""An agent that does as standard input says. puppet.mjs is its twin."""

import itertools
import json
import os
import queue
import re
import sys
import threading

from kslate import Agent, Client, Write, run, run_once

given = json.loads(sys.argv[1])
options = {re.sub("([A-Z])", r"_\1", name).lower(): value for name, value in given.items()}
calls = itertools.count()
waiting = {}


def say(**message):
    os.write(1, f"{json.dumps(message)}\n".encode())


def take_orders():
    for line in os.fdopen(0):
        order = json.loads(line)
        waiting[order["call"]].put(order)


def decide(fields, context):
    call = next(calls)
    waiting[call] = queue.Queue()
    say(call=call, record=context.record["record"], fields=fields, key=context.key)
    threading.Thread(
        target=lambda: context.aborted.wait() and say(aborted=call), daemon=True
    ).start()
    while "checkpoint" in (order := waiting[call].get()):
        context.checkpoint(order["checkpoint"])
        say(saved=call)
    if "fail" in order:
        raise RuntimeError(order["fail"])
    return [Write(**write) for write in order["writes"]]


threading.Thread(target=take_orders, daemon=True).start()
agent = Agent(decide, options.pop("reads"), options.pop("writes"))
client = Client(options.pop("url"), api_key=options.pop("token"))
if "once" in options:
    del options["class_name"]
    say(outcome=run_once(agent, client, options.pop("once"), **options))
else:
    run(agent, client, on_error=lambda error, _: say(error=str(error)), **options)
