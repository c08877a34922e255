"""Traffic to keep up while something is done to the server, and what it met."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

from prometheus_client.parser import text_string_to_metric_families

from tests.harness import eventually


@contextmanager
def meanwhile(*actions):
    """Repeat each action, given its round's number, from before the block until after it. A failure is raised."""
    over, rounds = threading.Event(), [0] * len(actions)

    def repeat(index):
        for number in count():
            if over.wait(0.01):
                return
            actions[index](number)
            rounds[index] += 1

    def one_more_round():
        goals = [done + 2 for done in rounds]
        eventually(lambda: any(run.done() for run in runs) or all(map(int.__ge__, rounds, goals)), "traffic")

    with ThreadPoolExecutor(len(actions)) as pool:
        runs = [pool.submit(repeat, index) for index in range(len(actions))]
        try:
            one_more_round()
            yield
            one_more_round()
        finally:
            over.set()
    for run in runs:
        run.result()


def task_now(api, task):
    return api.get(f"/api/v2/tasks/{task['task_id']}").json()["data"]


def metrics(api):
    """Each sample of /metrics, by its name and its labels' values in the order of their names."""
    families = text_string_to_metric_families(api.get("/metrics").raise_for_status().text)
    return {
        (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in families
        for sample in family.samples
    }
