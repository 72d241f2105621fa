"""Avro and Protobuf as their own libraries write them, and a schema registry that can misbehave."""

import base64
import io
import json
import subprocess
import sys
import tempfile
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import fastavro
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

from .dumps import pg_config

PROTO3 = 'syntax = "proto3"; '


def module_path():
    return Path(pg_config("--pkglibdir"), "ranking_formats.so")


def has_module():
    """Whether Avro and Protobuf are built."""
    return module_path().exists()


def record(name, **fields):
    members = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": members}


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}


def avro(schema, value):
    written = io.BytesIO()
    fastavro.schemaless_writer(written, schema, value)
    return written.getvalue()


def framed(schema_id, body):
    return b"\0" + schema_id.to_bytes(4, "big") + body


@cache
def descriptor_set(text, imports=()):
    """What protoc makes of a .proto file. `imports` are pairs of a file's name and its text."""
    import google.type

    with tempfile.TemporaryDirectory() as directory:
        for name, content in (("main.proto", text), *imports):
            Path(directory, name).parent.mkdir(parents=True, exist_ok=True)
            Path(directory, name).write_text(content)
        common = Path(next(iter(google.type.__path__))).parents[1]
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", f"-I{common}"]
        options = ["--include_imports", "--descriptor_set_out=set", "main.proto"]
        subprocess.run(protoc + options, cwd=directory, check=True)
        return Path(directory, "set").read_bytes()


@cache
def message_class(text, name, imports=()):
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(descriptor_set(text, imports)).file:
        pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def message_of(kind, value):
    """Takes Protobuf's own JSON form."""
    return json_format.ParseDict(value, kind(), descriptor_pool=kind.DESCRIPTOR.file.pool)


def protobuf(kind, value):
    return message_of(kind, value).SerializeToString()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry = self.server
        registry.requests.append(self.path)
        registry.is_awake.wait()
        status, body = registry.answer(self.path, self.headers["Authorization"])
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class MockRegistry(ThreadingHTTPServer):
    """Serves the three paths that are read. Set `fault` to a status and a body, to answer that."""

    def __init__(self, user_info=None, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.authorization = user_info and f"Basic {base64.b64encode(user_info.encode()).decode()}"
        self.paths, self.requests, self.fault = {}, [], None
        self.is_awake = threading.Event()
        self.is_awake.set()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def add(self, schema_id, schema, kind=None, references=()):
        """An id is a number, a GUID, or a pair of a subject and a version."""
        entry = {"schema": schema if isinstance(schema, str) else json.dumps(schema)}
        entry |= {"schemaType": kind} if kind else {}
        entry["references"] = [{"name": n, "subject": s, "version": 1} for n, s in references]
        if isinstance(schema_id, tuple):
            self.paths["/subjects/{}/versions/{}".format(*schema_id)] = entry
        else:
            kind_of_id = "ids" if isinstance(schema_id, int) else "guids"
            self.paths[f"/schemas/{kind_of_id}/{schema_id}"] = entry

    def answer(self, path, authorization):
        if self.fault:
            return self.fault
        if authorization != self.authorization:
            return 401, b'{"error_code": 401}'
        if path not in self.paths:
            return 404, b'{"error_code": 40403, "message": "Schema not found"}'
        return 200, json.dumps(self.paths[path]).encode()

    def handle_error(self, *arguments):
        """Clients hang up on purpose."""

    def close(self):
        self.is_awake.set()
        self.shutdown()
        self.server_close()
