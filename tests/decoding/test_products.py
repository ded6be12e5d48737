import random
import subprocess
import sys

import pytest
import torch
from tiny_models import random_model

from fcd_outlines.decoding.products import linear

MANY_SHAPES = """
import torch
from fcd_outlines.decoding.products import linear

def megabytes():
    return int(open("/proc/self/statm").read().split()[1]) // 256

weight, before = torch.ones(256, 256), megabytes()
for rows in range(1, 600):
    linear(torch.ones(rows, 256), weight)
print(megabytes() - before)
"""


@pytest.mark.parametrize("seed", range(20))
def test_products_are_those_of_torch_in_any_layout(seed):
    rng = random.Random(seed)
    torch.manual_seed(seed)
    rows, inner, outer = (rng.choice([1, 3, 17, 130]) for _ in range(3))

    def matrix(n):
        strided = torch.randn(n, inner, 2)[..., 1]
        return rng.choice([torch.randn(n, inner), torch.randn(inner, n).T, strided])

    inputs, weight = matrix(rows), matrix(outer)
    operands = rng.choice([inputs, inputs[None]]), weight, rng.choice([None, torch.randn(outer)])
    expected = torch.nn.functional.linear(*operands)
    torch.testing.assert_close(linear(*operands), expected, atol=1e-4, rtol=1e-4)


def test_a_special_weight_makes_its_own_product():
    class Doubled(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, arguments=(), options=None):
            result = super().__torch_function__(function, types, arguments, options)
            return 2 * result if function is torch.nn.functional.linear else result

    assert linear(torch.ones(1, 3), torch.ones(1, 3).as_subclass(Doubled)).item() == 6


def test_the_users_own_layers_stay_as_they_were():
    network = random_model().model.network
    kinds = {type(layer) for layer in network.modules() if isinstance(layer, torch.nn.Linear)}
    assert kinds == {torch.nn.Linear}


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_memory_does_not_grow_with_the_number_of_shapes():
    assert int(subprocess.check_output([sys.executable, "-c", MANY_SHAPES])) < 200
