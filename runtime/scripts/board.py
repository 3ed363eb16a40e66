"""Memory shared with a worker. It tells what the worker is doing even when it hangs or is dead."""

import mmap

NOTHING = -1

_HEADER_BYTES = 12
_ENTRY, _LOG_ENTRY, _LOG_END = range(3)


class Board:
    def __init__(self, descriptor: int) -> None:
        self._memory = mmap.mmap(descriptor, 0)
        self._numbers = memoryview(self._memory)[:_HEADER_BYTES].cast("i")

    @staticmethod
    def size_for(log_chars: int, log_lines: int) -> int:
        # The spare room is for the header and the line that says that the log was cut.
        return 4 * log_chars + log_lines + 1024

    def clear(self) -> None:
        self._numbers[_ENTRY] = self._numbers[_LOG_ENTRY] = NOTHING

    def begin(self, entry: int) -> None:
        self._numbers[_ENTRY] = entry

    def entry(self) -> int:
        """The place in its batch of the script that is being processed, or `NOTHING`."""
        return self._numbers[_ENTRY]

    def log(self, line: str) -> None:
        numbers = self._numbers
        if numbers[_LOG_ENTRY] != numbers[_ENTRY]:
            numbers[_LOG_END] = _HEADER_BYTES
            numbers[_LOG_ENTRY] = numbers[_ENTRY]
        self._memory.seek(numbers[_LOG_END])
        numbers[_LOG_END] += self._memory.write(line.encode() + b"\0")

    def logs(self, entry: int) -> tuple[str, ...]:
        """What that script has logged in this batch."""
        if self._numbers[_LOG_ENTRY] != entry:
            return ()
        text = self._memory[_HEADER_BYTES : self._numbers[_LOG_END]].decode(errors="replace")
        return tuple(text.split("\0")[:-1])
