"""The tensor-train LSTM of Table 1."""

from .gated import LSTMRecurrence
from .tensor_train_rnn import TensorTrainRNN


class TTLSTM(TensorTrainRNN):
    """`TensorTrainRNN` with the LSTM's gates.

    Examples:
        >>> network = TTLSTM(Task("clips", (20, 32, 32), num_classes=3))
        >>> network(torch.randint(256, (2, 20, 32, 32))).shape
        torch.Size([2, 3])
    """

    recurrence_type = LSTMRecurrence
