"""Raising one of these fails a call with its message, and without a traceback."""

from __future__ import annotations


class SaltException(Exception):
    def __init__(self, message: object = "") -> None:
        super().__init__(message)
        self.message = self.strerror = str(message)

    def pack(self) -> dict[str, object]:
        return {"message": str(self), "args": self.args}


class SaltClientError(SaltException):
    pass


class SaltMasterError(SaltException):
    pass


class SaltNoMinionsFound(SaltException):
    pass


class SaltSyndicMasterError(SaltException):
    pass


class SaltMasterUnresolvableError(SaltException):
    pass


class MasterExit(SystemExit):
    pass


class AuthenticationError(SaltException):
    pass


class InvalidKeyError(SaltException, ValueError):
    pass


class CommandNotFoundError(SaltException):
    pass


class CommandExecutionError(SaltException):
    def __init__(self, message: object = "", info: object = None) -> None:
        super().__init__(f"{message} Additional info follows:\n\n{info}" if info else message)
        self.error = self.strerror_without_changes = str(message)
        self.info = info


class LoaderError(SaltException):
    pass


class PublishError(SaltException):
    pass


class MinionError(SaltException):
    pass


class FileserverConfigError(SaltException):
    pass


class FileLockError(SaltException):
    def __init__(self, message: object, time_start: float | None = None) -> None:
        super().__init__(message)
        self.time_start = time_start


class GitLockError(SaltException):
    def __init__(self, errno: int, message: object) -> None:
        super().__init__(message)
        self.errno = errno


class GitRemoteError(SaltException):
    pass


class SaltInvocationError(SaltException, TypeError):
    pass


class PkgParseError(SaltException):
    pass


class SaltRenderError(SaltException):
    def __init__(
        self, message: object, line_num: int | None = None, buf: str = "", marker: str = "", trace: str | None = None
    ) -> None:
        place = f"; line {line_num}" if line_num else ""
        super().__init__(f"{message}{place}\n{trace or ''}".rstrip())
        self.error = message
        self.line_num = line_num
        self.buffer = buf


class SaltClientTimeout(SaltException):
    def __init__(self, message: object, jid: str | None = None) -> None:
        super().__init__(message)
        self.jid = jid


class SaltCacheError(SaltException):
    pass


class TimeoutError(SaltException):
    pass


class SaltReqTimeoutError(SaltException):
    pass


class TimedProcTimeoutError(SaltException):
    pass


class EauthAuthenticationError(SaltException):
    pass


class TokenAuthenticationError(SaltException):
    pass


class TokenExpiredError(SaltException):
    pass


class SaltDeserializationError(SaltException):
    pass


class AuthorizationError(SaltException):
    pass


class SaltValidationError(SaltException):
    pass


class UnsupportedAlgorithm(SaltException):
    pass


class SaltDaemonNotRunning(SaltException):
    pass


class SaltRunnerError(SaltException):
    pass


class SaltWheelError(SaltException):
    pass


class SaltConfigurationError(SaltException):
    pass


class SaltSystemExit(SystemExit):
    def __init__(self, code: int = 0, msg: str | None = None) -> None:
        super().__init__(code)
        self.message = msg


class SaltCloudException(SaltException):
    pass


class SaltCloudSystemExit(SaltCloudException):
    def __init__(self, message: object, exit_code: int = 1) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class SaltCloudConfigError(SaltCloudException):
    pass


class SaltCloudNotFound(SaltCloudException):
    pass


class SaltCloudExecutionTimeout(SaltCloudException):
    pass


class SaltCloudExecutionFailure(SaltCloudException):
    pass


class SaltCloudPasswordError(SaltCloudException):
    pass


class NotImplemented(SaltException):
    pass


class TemplateError(SaltException):
    pass


class ArgumentValueError(CommandExecutionError):
    pass


class CheckError(CommandExecutionError):
    pass


class InvalidConfigError(CommandExecutionError):
    pass


class InvalidEntityError(CommandExecutionError):
    pass


class VMwareSaltError(CommandExecutionError):
    pass


class VMwareRuntimeError(VMwareSaltError):
    pass


class VMwareConnectionError(VMwareSaltError):
    pass


class VMwareObjectRetrievalError(VMwareSaltError):
    pass


class VMwareObjectNotFoundError(VMwareSaltError):
    pass


class VMwareObjectExistsError(VMwareSaltError):
    pass


class VMwareMultipleObjectsError(VMwareObjectRetrievalError):
    pass


class VMwareNotFoundError(VMwareSaltError):
    pass


class VMwareApiError(VMwareSaltError):
    pass


class VMwareFileNotFoundError(VMwareApiError):
    pass


class VMwareSystemError(VMwareSaltError):
    pass


class VMwarePowerOnError(VMwareSaltError):
    pass


class VMwareVmRegisterError(VMwareSaltError):
    pass


class VMwareVmCreationError(VMwareSaltError):
    pass


class MissingSmb(SaltException):
    pass


class LoggingRuntimeError(RuntimeError):
    pass


class NxosError(SaltException):
    pass


class NxosCliError(NxosError):
    pass


class NxosClientError(NxosError):
    pass


class NxosRequestNotSupported(NxosError):
    pass


class CodePageError(CommandExecutionError):
    pass
