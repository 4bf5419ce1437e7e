from evalcore.errors import InputError
from evalcore.schema import InputSchema


class CredentialsForm(InputSchema):
    username: str = ""
    password: str = ""


class NewPasswordForm(CredentialsForm):
    again: str = ""
    current: str = ""

    def get_confirmed_password(self) -> str:
        if self.password != self.again:
            raise InputError("The two passwords differ.")
        return self.password
