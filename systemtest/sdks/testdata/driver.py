"""Plays one of the scenarios with the blocking client."""

import os
import sys
import tempfile
import threading
import time
from pathlib import Path

import meshd

scenario, name = sys.argv[1:]
client = meshd.Client(name=name)


def read() -> None:
    try:
        print(client.get("name").text)
    except meshd.MeshError as error:
        print(type(error).__name__.removesuffix("Error").lower())
        print(error, file=sys.stderr)


def count() -> None:
    rounds = 0
    while not client.get("stop"):
        with client.lock("counter", ttl=60):
            entry = client.get("count")
            client.put("count", str(int(entry.text if entry else 0) + 1))
        client.add("rounds/" + name)
        rounds += 1
    print(rounds)


def watch() -> None:
    for change in client.watch("count", start=1):
        if change.version == 0:
            return
        print(change.text)


def hold() -> None:
    with client.lock("held/" + name, ttl=6) as held:
        print("held")
        try:
            held.wait()
        except meshd.LostError:
            print("lost")


@client.worker(name, slots=int(os.environ.get("SLOTS", 1)))
def worker(attempt: meshd.Attempt) -> str | bytes:
    match attempt.text:
        case "files":
            folder = Path(tempfile.mkdtemp())
            attempt.log(f"got {len(attempt.download(folder))}")
            (folder / "out").write_text((folder / "docs/deep/é.txt").read_text().upper())
            attempt.attach(folder / "out")
            return b"\xff\x00"
        case "limited" if not attempt.checkpoint:
            attempt.spend(2.5, model="small")
            attempt.save("saved")
            raise meshd.RateLimitError(0.001)
        case "parent":
            return client.result(client.add_task("child", needs=name)).decode() + " " + client.ask("Ship?", skill=name)
        case "fatal":
            raise meshd.FatalError
        case "hang":
            attempt.on_lost(lambda: print("cancelled"))
            client.send(name, "hi")
            attempt.wait()
        case "tally":
            client.add("tally/" + name)
    return attempt.checkpoint or attempt.payload


def call() -> None:
    task = client.add_task("files", needs=name, attach=Path(tempfile.gettempdir(), "docs"))
    result, out = client.result(task), client.download(task, tempfile.mkdtemp())[0].read_text()
    print("files", result.hex(), len(out), out[0])
    (ended,) = client.wait(client.add_task("limited", needs=name))
    print("limited", ended["result"], ended["spent"])

    task = client.add_task("parent", needs=name)
    while not (inbox := client.inbox(name)):
        time.sleep(0.05)
    client.answer(inbox[0]["id"], "yes")
    print("parent", client.result(task).decode())
    try:
        client.result(client.add_task("fatal", needs=name))
    except meshd.TaskError as error:
        print("fatal", error.task["state"])
    flow = client.flow(client.wait(client.start_flow({"steps": {"one": {"needs": name}}}, "first"))[0]["id"])
    print("flow", flow["state"], flow["steps"]["one"]["result"])

    task = client.add_task("hang", needs=name)
    print("message", client.receive(wait=600)[0]["text"])
    client.cancel(task)
    client.emit(name, b"\xff")
    for event in client.events(name):
        print("event", event.data.hex())
    try:
        with client.lock(name), meshd.Client().lock(name, wait=0):
            pass
    except meshd.BusyError:
        print("lock busy")


def mishap() -> None:
    with client.lock("forked") as held:
        if child := os.fork():
            os.waitpid(child, 0)
            client.put("forked", "", fence=held.fence)
        else:
            with client.lock("another"):
                print("the child has lost it, and takes another" if held.lost else "the child has it too")
    if child:
        print("the parent has it")


def outlast() -> None:
    def watch_over(what: str, hold: meshd.Lock | meshd.Attempt) -> threading.Thread:
        def sleep() -> None:
            began.set()
            try:
                hold.wait()
            except meshd.LostError:
                print(what, "over")

        began, thread = threading.Event(), threading.Thread(target=sleep, daemon=True)
        hold.on_lost(lambda: print(what, "lost"))
        thread.start()
        began.wait()
        return thread

    with client.lock("outlasted/" + name) as held:
        threads = [watch_over("lock", held)]
    threads.pop().join()

    @client.worker(name)
    def brief(attempt: meshd.Attempt) -> None:
        threads.append(watch_over("attempt", attempt))

    (working := threading.Thread(target=brief.run)).start()
    client.wait(client.add_task("", needs=name))
    threads.pop().join()
    brief.drain()
    working.join()


def agree() -> None:
    answer = client.agree("turns", os.environ["FILE"], parties=4)
    print(answer["cost"], answer["assignment"][name])


scenarios = {"read": read, "count": count, "watch": watch, "hold": hold, "call": call, "mishap": mishap, "agree": agree}
scenarios |= {"work": worker.run, "outlast": outlast}
scenarios[scenario]()
