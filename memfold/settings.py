"""The `MEMFOLD_*` settings."""

import re
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    Json,
    NonNegativeFloat,
    NonNegativeInt,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from events.errors import Invalid
from memfold.datadir import DataDir, default_data_dir
from workers.language_model.provider import MIN_REQUEST_TOKENS, Provider, default_reply_tokens

SMALLEST_POOL = 4
ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://[^/?#@*]+")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="MEMFOLD_", env_ignore_empty=True)

    data_dir: Path = Field(default_factory=default_data_dir)
    database_url: str | None = Field(None, repr=False)
    database_session_url: str | None = Field(None, repr=False)
    redis_url: str | None = Field(None, repr=False)
    master_key: SecretStr | None = None
    open_signup: bool = False
    pool_size: int = Field(16, ge=SMALLEST_POOL)
    search_cache_mb: NonNegativeInt = 200
    max_backlog: NonNegativeInt = 100_000
    metrics_token: SecretStr | None = None
    mcp_origins: Annotated[tuple[str, ...], NoDecode] = ()
    webhook_allowed_networks: Annotated[tuple[IPv4Network | IPv6Network, ...], NoDecode] = ()
    log_level: str = Field("info", pattern="^(debug|info|warning|error)$")

    retain_versions: NonNegativeInt = 100
    prune_grace_seconds: NonNegativeFloat = 86400
    purge_deleted_seconds: NonNegativeFloat = 30 * 86400

    embedding_model: str = "sentence-transformers/all-MiniLM-L6-v2"
    llm_url: str | None = None
    llm_model: str | None = None
    llm_api_key: SecretStr | None = None
    llm_timeout_seconds: float = Field(Provider.timeout, gt=0)
    llm_context_tokens: int = Field(Provider.context_tokens, ge=2048)
    llm_reply_tokens: int | None = Field(None, ge=64)
    llm_concurrency: int = Field(Provider.concurrency, ge=1, le=256)
    llm_extra_body: Annotated[Json[dict[str, Any]] | None, NoDecode] = Field(None, repr=False)

    @field_validator("mcp_origins", mode="before")
    @classmethod
    def _origins(cls, listed: Any) -> Any:
        if not isinstance(listed, str):
            return listed
        origins = [origin.lower().removesuffix("/") for origin in listed.replace(",", " ").split()]
        if not all(map(ORIGIN.fullmatch, origins)):
            raise ValueError("list origins with commas, each a scheme and a host such as https://app.example.com")
        return origins

    @field_validator("webhook_allowed_networks", mode="before")
    @classmethod
    def _networks(cls, listed: Any) -> Any:
        if not isinstance(listed, str):
            return listed
        try:
            return [ip_network(network) for network in listed.replace(",", " ").split()]
        except ValueError as error:
            raise ValueError(
                f"list addresses or networks with commas, such as 127.0.0.1,10.1.0.0/16 ({error})"
            ) from None

    @model_validator(mode="after")
    def _language_model_is_whole(self) -> Self:
        if bool(self.llm_url) != bool(self.llm_model):
            raise ValueError("set both MEMFOLD_LLM_URL and MEMFOLD_LLM_MODEL, or neither")
        if self.llm_context_tokens - (self.llm_reply_tokens or 0) < MIN_REQUEST_TOKENS:
            raise ValueError(
                f"MEMFOLD_LLM_CONTEXT_TOKENS must be at least {MIN_REQUEST_TOKENS} more than MEMFOLD_LLM_REPLY_TOKENS"
            )
        if ours := {"messages", "stream"} & set(self.llm_extra_body or ()):
            raise ValueError(f"MEMFOLD_LLM_EXTRA_BODY cannot set `{min(ours)}`")
        return self

    @property
    def llm(self) -> Provider | None:
        if not (self.llm_url and self.llm_model):
            return None
        return Provider(
            url=self.llm_url,
            model=self.llm_model,
            api_key=self.llm_api_key.get_secret_value() if self.llm_api_key else None,
            timeout=self.llm_timeout_seconds,
            context_tokens=self.llm_context_tokens,
            reply_tokens=self.llm_reply_tokens or default_reply_tokens(self.llm_context_tokens),
            concurrency=self.llm_concurrency,
            extra=self.llm_extra_body or {},
        )

    @property
    def folder(self) -> DataDir:
        return DataDir(self.data_dir)


def load_settings(data_dir: Path | None) -> Settings:
    chosen: dict[str, Any] = {"data_dir": data_dir} if data_dir else {}
    try:
        return Settings(**chosen)
    except ValidationError as error:
        problem = error.errors()[0]
        name = f"MEMFOLD_{str(problem['loc'][0]).upper()}" if problem["loc"] else "Settings"
        raise Invalid(f"{name}: {problem['msg'].removeprefix('Value error, ')}.") from None
