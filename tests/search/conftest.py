from uuid import uuid4

import psycopg
import pytest

from projections.search import store
from tests.search.support import Index, create_index


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def index_url(servers):
    return create_index(servers)


@pytest.fixture
async def open_index(index_url):
    connections = []

    async def connect(workspace=None):
        connections.append(conn := await psycopg.AsyncConnection.connect(index_url, autocommit=True))
        await store.configure(conn)
        await store.create_vector_index(conn, "search", 384)
        return Index(conn, workspace or uuid4())

    yield connect
    for conn in connections:
        await conn.close()


@pytest.fixture
async def index(open_index):
    return await open_index()
