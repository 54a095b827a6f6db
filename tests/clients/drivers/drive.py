"""Makes the calls that it reads as JSON lines, and prints what each gives. drive.js does the same."""

import asyncio
import dataclasses
import hashlib
import inspect
import json
import sys

import bpfsbx

IS_ASYNC = sys.argv[1] == "asyncio"
box = None
processes, questions, events = [], [], []


async def settled(value):
    return await value if inspect.isawaitable(value) else value


def digest(data):
    return hashlib.sha256(data).hexdigest()


async def start(answers=None, follow=False, **options):
    global box

    def ask(question):
        questions.append({**dataclasses.asdict(question), "host": question.host, "port": question.port})
        return answers[question.target]

    async def ask_later(question):
        await asyncio.sleep(0)
        return ask(question)

    if answers is not None:
        options["on_ask"] = ask_later if IS_ASYNC else ask
    if follow:
        options["on_event"] = events.append
    box = await bpfsbx.AsyncSandbox(**options).__aenter__() if IS_ASYNC else bpfsbx.Sandbox(**options)
    return box.name


async def run(command, **options):
    result = await settled(box.run(command, **options))
    fields = {**dataclasses.asdict(result), "stdout": result.stdout, "stderr": result.stderr}
    return {**fields, "stdout_bytes": digest(result.stdout_bytes), "stderr_bytes": digest(result.stderr_bytes)}


async def spawn(command, **options):
    processes.append(await settled(box.spawn(command, **options)))
    return len(processes) - 1


async def write(process, text):
    processes[process].stdin.write(text.encode())


async def read(process, stream, size=None):
    stream = getattr(processes[process], stream)
    return (await settled(stream.readexactly(size) if IS_ASYNC and size else stream.read(size or -1))).decode()


async def wait(process):
    return dataclasses.asdict(await settled(processes[process].wait()))


async def kill(process, signal=None):
    processes[process].send_signal(signal) if signal else processes[process].kill()


async def diff(**options):
    return [dataclasses.asdict(change) for change in await settled(box.diff(**options))]


async def undo(**options):
    return dataclasses.asdict(await settled(box.undo(**options)))


async def close():
    await settled(box.close())
    return box.report


async def seen():
    return {"questions": questions, "events": events}


async def main():
    while line := await asyncio.to_thread(sys.stdin.readline):
        name, options = json.loads(line)
        try:
            reply = {"value": await globals()[name](**options)}
        except bpfsbx.SandboxError as error:
            reply = {"error": str(error)}
        print(json.dumps(reply), flush=True)


asyncio.run(main())
