"""An OpenID provider on loopback, with one user who is asked to allow or deny each login."""

import secrets
import threading
import time
from contextlib import contextmanager
from urllib.parse import urlencode

from flask import Flask, abort, request
from joserfc import jwt
from joserfc.jwk import RSAKey
from werkzeug.serving import make_server

CLIENT_ID, CLIENT_SECRET, EMAIL = "dupelab", "for-tests-only", "one@example.org"


@contextmanager
def openid_provider():
    """Yield the address of the provider's metadata."""
    app, key, nonces = Flask(__name__), RSAKey.generate_key(2048, {"kid": "only"}), {}
    server = make_server("127.0.0.1", 0, app, threaded=True)
    issuer = f"http://127.0.0.1:{server.server_port}"

    @app.get("/metadata")
    def metadata():
        names = {"authorization_endpoint": "authorize", "token_endpoint": "token", "jwks_uri": "keys"}
        return {"issuer": issuer} | {name: f"{issuer}/{path}" for name, path in names.items()}

    @app.get("/keys")
    def keys():
        return {"keys": [key.as_dict(private=False)]}

    @app.get("/authorize")
    def authorize():
        code, asked = secrets.token_hex(), request.args
        nonces[code] = asked["nonce"]
        answers = {"Allow": {"code": code}, "Deny": {"error": "access_denied"}}
        return " ".join(
            f'<a href="{asked["redirect_uri"]}?{urlencode(answer | {"state": asked["state"]})}">{title}</a>'
            for title, answer in answers.items()
        )

    @app.post("/token")
    def token():
        if (request.authorization.username, request.authorization.password) != (CLIENT_ID, CLIENT_SECRET):
            abort(401)
        now = int(time.time())
        claims = {"iss": issuer, "aud": CLIENT_ID, "sub": "1", "email": EMAIL, "iat": now, "exp": now + 600}
        claims["nonce"] = nonces.pop(request.form["code"])
        signed = jwt.encode({"alg": "RS256", "kid": "only"}, claims, key)
        return {"access_token": secrets.token_hex(), "token_type": "Bearer", "id_token": signed}

    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield f"{issuer}/metadata"
    finally:
        server.shutdown()
