"""What the methods that compare shingles have in common."""

from functools import cache

from pydantic import Field

from dedupe_core.methods.base import Matcher, Qualifier
from dedupe_core.methods.checks import Check
from dedupe_core.methods.verifier import Verifier
from dedupe_core.text.documents import Documents
from dedupe_core.text.normalise import Normalisation
from dedupe_core.text.shingles import Shingling, Unit


class ShingleMatcher(Matcher):
    """The configuration keys and checks of the methods that compare shingles."""

    shingle: Unit = "word"
    shingle_size: int = Field(5, ge=1, le=1000)
    fold_case: bool = True
    strip_accents: bool = False
    min_tokens: int = Field(0, ge=0)
    seed: int = Field(1, ge=0, lt=2**32)

    @property
    def normalisation(self) -> Normalisation:
        return _normalisation(self.fold_case, self.strip_accents, self.symbols)

    @property
    def shingling(self) -> Shingling:
        return Shingling(self.shingle, self.shingle_size, self.normalisation)

    def compared(self, documents: Documents) -> Documents:
        """Return the documents with the texts that are shingled: for a chat, all but its system turns."""
        return documents.dialogues

    def _with_min_tokens(self, verifier: Verifier, documents: Documents) -> Verifier:
        if not self.min_tokens:
            return verifier
        long_enough = self.compared(documents).token_counts(self.shingling) >= self.min_tokens
        return verifier.with_check(lambda a, b: long_enough[a] & long_enough[b])

    def _with_also(self, verifier: Verifier, check: Check, documents: Documents) -> Verifier:
        return check.added_to(verifier, self.compared(documents), self.shingling, self.seed)

    def qualifiers(self) -> list[Qualifier]:
        qualifiers = self._non_default(
            fold_case=("cased", "case kept"),
            strip_accents=("unaccented", "accents stripped"),
            min_tokens=("from{}", "texts of at least {} tokens"),
            seed=("seed{}", "seed {}"),
        )
        # In the names that studies have stored, the `also` checks come before these.
        inherited, also = super().qualifiers(), len(self.also)
        return inherited[:also] + qualifiers + inherited[also:]

    def _name(self, *details: str) -> str:
        return self._qualified_name(self.shingling.code, *details)

    def _describe(self, method: str, *details: str) -> str:
        return self._qualified_description(f"{method} on {self.shingling}", *details)


@cache
def _normalisation(fold_case: bool, strip_accents: bool, symbols: bool) -> Normalisation:
    return Normalisation(fold_case=fold_case, strip_accents=strip_accents, symbols=symbols)
