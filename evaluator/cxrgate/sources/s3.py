"""Files in S3, or in any store that speaks its protocol: s3://BUCKET/KEY."""

import contextlib
import errno
import io
import os
from collections.abc import Iterator, Sequence
from typing import Any

from cxrgate.sources.base import ImageVersion, RemoteSource

_CONNECTIONS = 32
# Enough for nearly every header, and a hundredth of a radiograph.
_HEADER_BYTES = 128 << 10


def s3_client() -> Any:
    """A boto3 client, set up by AWS's usual variables and files. With no credentials, its requests are unsigned."""
    import boto3
    import botocore.config
    import botocore.session

    session = botocore.session.get_session()
    # These two call a link-local address, and would take on the role of whatever machine this happens to be.
    if os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() != "false":
        for provider in ("iam-role", "container-role"):
            session.get_component("credential_provider").remove(provider)
    config = botocore.config.Config(
        defaults_mode="standard",  # "auto" asks the metadata service for the region
        signature_version=None if session.get_credentials() else botocore.UNSIGNED,
        max_pool_connections=_CONNECTIONS,
        connect_timeout=10,
        read_timeout=30,
    )
    return boto3.Session(botocore_session=session).client("s3", config=config)


def bucket_and_key(location: str) -> tuple[str, str]:
    bucket, _, key = location.partition("://")[2].partition("/")
    return bucket, key


@contextlib.contextmanager
def as_os_errors(client: Any) -> Iterator[None]:
    """Turns boto3's errors into those that a source raises."""
    from botocore import UNSIGNED, exceptions

    store = f"The S3 store at {client.meta.endpoint_url}"
    try:
        yield
    except exceptions.ClientError as error:
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        code = error.response["Error"].get("Code", "")
        answer = f"{status} {'' if code.isdigit() else code}".strip()
        if status == 404:
            raise FileNotFoundError(
                errno.ENOENT, "No such bucket" if code == "NoSuchBucket" else "No such key"
            ) from error
        # Credentials that have expired fail every later request too.
        if status in (401, 403) or "Token" in code:
            fix = "check the credentials and what they may read"
            if client.meta.config.signature_version is UNSIGNED:
                fix = (
                    "no credentials were found, so set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, "
                    "or for the machine's own role AWS_EC2_METADATA_DISABLED=false"
                )
            raise ConnectionError(errno.EACCES, f"{store} refuses access ({answer}); {fix}") from error
        raise (ConnectionError if status >= 500 or status == 429 else OSError)(
            errno.EIO, f"{store} answers {answer}"
        ) from error
    except exceptions.SSLError as error:
        problem = f"{store} fails the TLS check ({error.kwargs['error']}); name a private CA's file in AWS_CA_BUNDLE"
        raise ConnectionError(errno.EPROTO, problem) from error
    except (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError) as error:
        problem = f"{store} cannot be reached ({type(error).__name__}); check it, and AWS_ENDPOINT_URL"
        raise ConnectionError(errno.EIO, problem) from error
    except (exceptions.CredentialRetrievalError, exceptions.TokenRetrievalError, exceptions.SSOError) as error:
        raise ConnectionError(errno.EACCES, f"The credentials for S3 cannot be renewed ({error})") from error


class S3Source(RemoteSource):
    def __init__(self) -> None:
        self._client = s3_client()
        self._listed: dict[str, ImageVersion] = {}

    def list(self, folder: str) -> Iterator[str]:
        bucket, prefix = _bucket_and_prefix(folder)
        empty = True
        with as_os_errors(self._client):
            for page in self._client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix):
                for item in page.get("Contents", ()):
                    empty = False
                    # Consoles make an empty object to stand for a folder.
                    if not item["Key"].endswith("/"):
                        self._listed[f"s3://{bucket}/{item['Key']}"] = _version(item["Size"], item)
                        yield item["Key"].removeprefix(prefix)
        if empty and prefix:
            raise FileNotFoundError(errno.ENOENT, "No key has this prefix")

    def is_folder(self, location: str) -> bool:
        bucket, prefix = _bucket_and_prefix(location)
        with as_os_errors(self._client):
            return "Contents" in self._client.list_objects_v2(Bucket=bucket, Prefix=prefix, MaxKeys=1) or not prefix

    def read(self, location: str) -> bytes:
        return self._get(location)

    def version(self, location: str) -> ImageVersion:
        if location in self._listed:
            return self._listed[location]
        with as_os_errors(self._client):
            head = self._client.head_object(**_object(location))
        self._listed[location] = version = _version(head["ContentLength"], head)
        return version

    def dicom_tags(self, location: str, keywords: Sequence[str]) -> dict[str, str]:
        from cxrgate_common.imaging import dicom_tags

        if self.version(location).size > _HEADER_BYTES:
            start = self._get(location, Range=f"bytes=0-{_HEADER_BYTES - 1}")
            if _holds_any_header(start):
                return dicom_tags(start, keywords) or {}
        return super().dicom_tags(location, keywords)

    def _get(self, location: str, **options: str) -> bytes:
        with as_os_errors(self._client):
            reply = self._client.get_object(**_object(location), **options)
            with contextlib.closing(reply["Body"]) as body:
                data: bytes = body.read()
        return data


def _object(location: str) -> dict[str, str]:
    bucket, key = bucket_and_key(location)
    if not key:
        raise FileNotFoundError(errno.ENOENT, "This is a bucket, not a file")
    return {"Bucket": bucket, "Key": key}


def _bucket_and_prefix(folder: str) -> tuple[str, str]:
    """The slash keeps `chest` from taking in `chest-old`."""
    bucket, key = bucket_and_key(folder)
    return bucket, f"{key.removesuffix('/')}/" if key else ""


def _version(size: int, facts: dict[str, Any]) -> ImageVersion:
    return ImageVersion(size, (facts["ETag"].strip('"'),) if facts.get("ETag") else ())


def _holds_any_header(start: bytes) -> bool:
    """Whether the start of a file is no DICOM, or reaches the pixels. A header that is cut short would lose tags."""
    from cxrgate_common.errors import ImageError
    from cxrgate_common.imaging.dicom.header import read_header
    from cxrgate_common.imaging.formats import decoding, sniff

    try:
        with decoding("DICOM"):
            return sniff(start) != "DICOM" or read_header(io.BytesIO(start)).pixels is not None
    except ImageError:
        return False
