"""A real server on a free loopback port, in a thread of the test's process."""

import threading
from contextlib import contextmanager

import httpx

from supervox.service.app import create_app
from supervox.service.server import Server, listen, url_of

TOKEN = "a-token-for-the-tests"


@contextmanager
def serving(gallery, **options):
    """Yields a client that has the token."""
    with listen("127.0.0.1", 0) as listener:
        ready, url = threading.Event(), url_of(listener)
        running = Server(create_app(gallery, TOKEN, **options), ready.set)
        thread = threading.Thread(target=running.run, args=([listener],))
        thread.start()
        headers = {"Authorization": f"Bearer {TOKEN}"}
        try:
            with httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=60) as client:
                assert ready.wait(60)
                yield client
        finally:
            running.should_exit = True
            thread.join()
