"""The scalar channel Y = sqrt(snr) X + Z: its free energy and MMSE, in float64 and in ball arithmetic."""

from derive.scalar_channel.channel import ChannelValues, ScalarChannel

__all__ = ["ChannelValues", "ScalarChannel"]
