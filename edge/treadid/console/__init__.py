"""The web console and its HTTP API. It is handed a running service, which never imports it.

A request passes through these modules in turn:

- `server` runs uvicorn on a thread, and `connections` limits the connections that stay open.
- `app` refuses other sites' requests, serves the pages in `static/`, and turns errors into JSON.
- `routing` checks the caller and the body. It asks `access` who the caller is, which looks their
  password or token up in `credentials`.
- `routes/` holds the handlers, whose inputs and answers build on the types in `schemas`.

`readiness` has the statistics behind the Rates page.
"""
