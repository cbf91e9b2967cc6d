"""The tensor-train GRU of Table 1."""

from .gated import GRURecurrence
from .tensor_train_rnn import TensorTrainRNN


class TTGRU(TensorTrainRNN):
    """`TensorTrainRNN` with the GRU's gates.

    Examples:
        >>> network = TTGRU(Task("clips", (20, 32, 32), num_classes=3))
        >>> network(torch.randint(256, (2, 20, 32, 32))).shape
        torch.Size([2, 3])
    """

    recurrence_type = GRURecurrence
