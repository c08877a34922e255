PASSWORD = "correct hörse battery"
CSRF = "/api/v2/account/csrf-token"


def sign_in(client, email, password=PASSWORD, **headers):
    return client.post("/api/v2/account/sign-in", json={"email": email, "password": password}, headers=headers)
