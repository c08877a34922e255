from tests.harness import eventually


def append(api):
    return api.patch_file("a.md", op="append", content="More.\n").raise_for_status().json()


class Hook:
    def __init__(self, api, url, **fields):
        made = api.v2("webhooks/create", url=url, **fields)
        self.api, self.id, self.secret = api, made["webhook_id"], made["secret"]

    def __call__(self, action):
        return self.api.v2(f"webhooks/{action}", webhook_id=self.id)

    @property
    def shown(self):
        return next(one for one in self.api.v2("webhooks/list")["items"] if one["webhook_id"] == self.id)

    @property
    def deliveries(self):
        return self("deliveries")["items"][::-1]

    def once(self, **expected):
        """Itself as it is listed, once it is so."""
        return eventually(lambda: (shown := self.shown).items() >= expected.items() and shown, f"{expected}")

    def caught_up(self):
        self.api.v2("feed", start="now")
        self.once(events_behind=0)
