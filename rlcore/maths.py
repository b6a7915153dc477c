"""Elementary functions as minimax polynomials.

A call into the C library would keep the compiler from stepping several runs with one instruction, and its last bits
differ between systems. These use only + - * / and sqrt, which every processor rounds alike.
"""

import math

from rlcore.primitives import Vector, bits_of, clamp, fma, from_bits, splat

LN2 = math.log(2)
ROUNDER = 1.5 * 2.0**52  # a sum with this has no bits left for a fraction
ROOT_HALF_BITS = bits_of(math.sqrt(0.5))


def _half_turns(x: float) -> tuple[float, float]:
    """(r, sign), where x = r + k pi, |r| <= pi / 2 and sign = (-1) ** k."""
    shifted = x * (1 / math.pi) + ROUNDER
    return x - (shifted - ROUNDER) * math.pi, -1.0 if bits_of(shifted) & 1 else 1.0


def sin(x: float) -> float:
    """Within 1e-9 for |x| <= 1e6."""
    r, sign = _half_turns(x)
    s = r * r
    high = -1.984080403772e-4 + s * 2.75226187808e-6 + s * s * -2.384669272985e-8
    return sign * r * (1 + s * -0.1666666660647 + s * s * (8.333330495659e-3 + s * high))


def cos(x: float) -> float:
    """Within 1e-9 for |x| <= 1e6."""
    r, sign = _half_turns(x)
    s = r * r
    high = -1.388840350695e-3 + s * 2.476188617773e-5 + s * s * -2.607710402336e-7
    return sign * (1 + s * -0.4999999954956 + s * s * (4.166664072797e-2 + s * high))


def asin(x: float) -> float:
    """Within 1e-9 for |x| <= 1."""
    a = abs(x)
    s = a * a
    low = math.pi / 2 + a * -0.2146017934993 + s * (8.904660169476e-2 + a * -5.076014784523e-2)
    middle = 3.341993445467e-2 + a * -2.316574362611e-2 + s * (1.515279858757e-2 + a * -8.048713179622e-3)
    high = 2.857961358127e-3 + a * -4.836682479123e-4
    return math.copysign(math.pi / 2 - math.sqrt(1 - a) * (low + s * s * (middle + s * s * high)), x)


def exp(x: float) -> float:
    """Within a relative 1e-9; 0 below -708 and infinite above 709."""
    shifted = x * (1 / LN2) + ROUNDER
    r = x - (shifted - ROUNDER) * LN2
    s = r * r
    low = 1 + r * 1.000000000209 + s * (0.5000000077182 + r * 0.1666666516311)
    high = 4.166627243035e-2 + r * 8.333568969386e-3 + s * (1.394590654665e-3 + r * 1.976766139404e-4)
    value = (low + s * s * high) * from_bits(((bits_of(shifted) + 1023) & 2047) << 52)
    return 0.0 if x < -708 else math.inf if x > 709 else value


def log(x: float) -> float:
    """Within 1e-9 for x >= 1e-307."""
    exponent = (bits_of(abs(x)) - ROOT_HALF_BITS) >> 52
    mantissa = from_bits(bits_of(abs(x)) - (exponent << 52))
    r = (mantissa - 1) / (mantissa + 1)
    s = r * r
    value = exponent * LN2 + r * (2 + s * 0.6666681684866 + s * s * (0.3997358629977 + s * 0.2996172260716))
    return (value if x < math.inf else x) if x > 0 else -math.inf if x == 0 else math.nan


def power(x: float, y: float) -> float:
    """x ** y for x > 0, or x = 0 < y, within a relative 1e-9 * (1 + |y|)."""
    return exp(y * log(x))


def tanh(x: Vector) -> Vector:
    """Within 3e-5, and exactly 1 from the point at which the fraction reaches it."""
    x = clamp(x, 5.7204)
    s = x * x
    above = fma(s + splat(76.40526), s, splat(667.0127))
    below = fma(fma(fma(splat(0.036918826), s, splat(11.681459)), s, splat(298.69104)), s, splat(667.03064))
    return x * above / below
