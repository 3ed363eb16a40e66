import pytest

from tagwright.runtime.errors import Refusal
from tagwright.runtime.secrets import SecretName, reveal


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda file: None, "is missing: set the variable TAGWRIGHT_SECRET_KEY"),
        (lambda file: file.mkdir(), "cannot be read by the service's user: .*Is a directory"),
        (lambda file: file.write_text("hush", encoding="utf-16"), "as UTF-8"),
    ],
)
def test_a_secret_that_cannot_be_had_says_why(tmp_path, make, cause):
    (tmp_path / "secrets").mkdir()
    make(tmp_path / "secrets" / "KEY")
    with pytest.raises(Refusal, match=cause):
        reveal(SecretName(secret="KEY"), tmp_path)
