"""Logging in to Amazon MSK with IAM: OAUTHBEARER, with tokens that AWS's own library signs."""

import logging
import threading

from ranlsh_worker.clock import Clock
from ranlsh_worker.errors import UserError

log = logging.getLogger(__name__)

_REUSED_SHARE = 0.1
"""Of a token's life. A worker makes many brief clients, and each signing may ask AWS for keys."""


class MskTokens:
    """Credentials come from where AWS's tools look. Making one proves that there are some."""

    def __init__(self, region: str, clock: Clock) -> None:
        try:
            from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
        except ImportError:
            raise UserError(
                "--msk-region needs the msk extra: pip install aws-msk-iam-sasl-signer-python"
            ) from None
        self._generate = MSKAuthTokenProvider.generate_auth_token
        self._region, self._clock = region, clock
        self._lock = threading.Lock()
        self._sign()

    def __call__(self, config: str | None) -> tuple[str, float]:
        with self._lock:
            if self._clock.now() >= self._reused_until:
                try:
                    self._sign()
                except UserError as error:
                    log.warning("%s", error)
                    if self._clock.now() >= self._expires:
                        raise
            return self._token, self._expires / 1000

    def _sign(self) -> None:
        try:
            self._token, self._expires = self._generate(self._region)
        except Exception as error:  # botocore has many; with no credentials, an AttributeError
            cause = "none were found" if isinstance(error, AttributeError) else error
            raise UserError(
                f"--msk-region needs AWS credentials: {cause}. Check AWS_PROFILE, or the role of "
                "the machine or the pod."
            ) from None
        now = self._clock.now()
        self._reused_until = now + _REUSED_SHARE * (self._expires - now)
