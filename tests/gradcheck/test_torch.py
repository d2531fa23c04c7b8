"""PyTorch functions through autograd, forward mode and the compiler."""

import functools

import pytest

from softwarp.gradcheck import assert_grad, check_grad

torch = pytest.importorskip("torch")
DTYPES = pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
FAST_COMPILER = functools.partial(torch.compile, backend="aot_eager", fullgraph=True)


def draw(*shape, dtype=torch.float64, seed=0):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(seed))


def custom(value, slope, forward_slope=None):
    class Custom(torch.autograd.Function):
        @staticmethod
        def forward(x):
            return value(x)

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.save_for_backward(*inputs)
            ctx.save_for_forward(*inputs)

        @staticmethod
        def backward(ctx, u):
            return u * slope(*ctx.saved_tensors)

        if forward_slope:

            @staticmethod
            def jvp(ctx, v):
                return v * forward_slope(*ctx.saved_tensors)

    return Custom.apply


def soft_alignment_cost(x, y, gamma):
    cost = (x[:, None] - y).square()
    above = [x.new_zeros(())] + [x.new_tensor(1e4)] * len(y)
    for costs in cost:
        row = [x.new_tensor(1e4)]
        for j, entry in enumerate(costs):
            options = torch.stack([above[j], above[j + 1], row[j]])
            row.append(entry - gamma * torch.logsumexp(-options / gamma, 0))
        above = row
    return above[-1]


@DTYPES
def test_a_dynamic_program_passes_to_third_order(dtype):
    x, y = draw(2, dtype=dtype), draw(3, dtype=dtype, seed=1)
    report = assert_grad(soft_alignment_cost, x, y, torch.tensor(0.7, dtype=dtype), order=3)
    assert "order 3, reverse and forward" in str(report)


@DTYPES
def test_a_piecewise_linear_function_passes_at_every_order(dtype):
    assert assert_grad(lambda x: x.abs().amax(1).sum(), draw(3, 4, dtype=dtype), order=3)


@DTYPES
def test_right_to_second_order_and_wrong_at_the_third(dtype):
    cosine = custom(torch.cos, custom(lambda x: -x.sin(), lambda x: -1.01 * x.cos()))
    sine, x = custom(torch.sin, cosine), draw(4, dtype=dtype)
    assert_grad(sine, x, order=2)
    (finding,) = check_grad(sine, x, order=3).findings
    assert (finding.verdict, finding.order) == ("fail", 3)


def test_a_gradient_that_autograd_cannot_see_into_fails_at_second_order():
    sine = custom(torch.sin, lambda x: torch.from_numpy(x.detach().numpy()).cos())
    (finding,) = check_grad(sine, draw(4), order=2).findings
    assert (finding.order, finding.pattern) == (2, "zero everywhere")


def test_a_recurrence_cut_by_detach_shows_its_last_step():
    def f(x):
        total = x.new_zeros(())
        for step in x:
            total = total.detach() + step.square().sum()
        return total

    assert "zero except at the last step of axis 0" in str(check_grad(f, draw(6, 2)))


@DTYPES
def test_a_wrong_forward_rule_is_caught_by_default(dtype):
    sine = custom(torch.sin, torch.cos, lambda x: 2 * x.cos())
    (finding,) = check_grad(sine, draw(4, dtype=dtype)).findings
    assert (finding.mode, finding.pattern) == ("forward", "twice the measured value")
    assert_grad(sine, draw(4, dtype=dtype), modes="reverse")


@pytest.mark.parametrize(("factor", "words"), [(torch.nan, "NaN"), (torch.inf, "infinite")])
def test_a_tangent_that_is_not_finite_fails(factor, words):
    sine = custom(torch.sin, torch.cos, lambda x: x * factor)
    assert f"the tangent is {words}" in str(check_grad(sine, draw(1)))


def test_a_missing_forward_rule_is_noted_or_fails_when_asked_for():
    sine = custom(torch.sin, torch.cos)
    assert "forward mode is not checked" in str(assert_grad(sine, draw(4)))
    assert check_grad(sine, draw(4), modes="forward").verdict == "fail"


def test_forward_mode_is_nested_in_itself_on_request():
    assert "forward over forward" in str(assert_grad(torch.sin, draw(3), order=2, modes="forward"))
    sine = custom(torch.sin, torch.cos, lambda x: x.detach().cos())
    assert check_grad(sine, draw(3), order=2, modes="forward").findings[0].order == 2


def test_a_kink_is_located_in_forward_mode():
    report = check_grad(torch.abs, torch.tensor([1.0, -2.0, 0.0, 3.0]), modes="forward")
    assert "index [2]: f is not differentiable" in str(report)


@DTYPES
def test_padding_and_infinities_are_held_still_at_every_order(dtype):
    def f(x):
        rows = torch.where(x.isfinite(), x, 0).exp().sum(1).log()
        return torch.where(x.isfinite().any(1), rows, torch.inf)

    x = draw(3, 3, dtype=dtype)
    x[0, 2], x[1] = torch.nan, torch.inf
    assert assert_grad(f, x, order=3)


def test_the_parameters_of_a_module_are_checked_and_left_as_they_were():
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3), torch.nn.Tanh())
    before = {name: value.clone() for name, value in model.state_dict().items()}
    assert "input 0.weight: agrees" in str(assert_grad(model, draw(5, 2, dtype=torch.float32)))
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert all(parameter.grad is None for parameter in model.parameters())


def test_a_cut_parameter_is_named_however_the_module_is_given():
    torch.manual_seed(0)
    layer = torch.nn.Linear(2, 3).double()

    def f(model, x):
        return x @ model.weight.T + model.bias.detach()

    assert check_grad(f, layer, draw(2)).findings[0].input == "model.bias"
    report = check_grad(functools.partial(f, layer), draw(2), modules=layer)
    assert report.findings[0].input == "modules[0].bias"
    assert_grad(f, layer, draw(2), stopped="model.bias", order=2)


def test_sparse_gradients_and_cotangents_work():
    torch.manual_seed(0)
    table, index = torch.nn.Embedding(5, 2, sparse=True), torch.tensor([0, 3, 3])
    assert_grad(table, index)
    assert assert_grad(table, index, cotangents=torch.eye(3, 2).to_sparse())


def test_a_python_float_is_constant_unless_selected():
    def f(x, scale):
        return x * torch.as_tensor(scale, dtype=x.dtype).detach()

    assert "held constant, unless named in wrt: scale" in str(assert_grad(f, draw(3), 0.5))
    assert check_grad(f, draw(3), 0.5, wrt="scale").verdict == "fail"


def test_outputs_may_repeat_depend_on_each_other_or_be_integers():
    def f(x):
        y = x.exp()
        return y, y, {"total": y.sum(), "index": x.argmax(), "input": x}

    assert assert_grad(f, draw(3), order=2, modes=("reverse", "forward"))


def test_an_unconnected_input_fails_on_request():
    report = check_grad(lambda x, y: x.sin(), draw(2), draw(2), unconnected="error")
    assert report.findings[0].input == "y"


def test_a_write_to_an_input_is_reported():
    assert "f mutates its input x" in str(check_grad(lambda x: x.mul_(2), draw(3)))


def test_a_workspace_overwritten_by_the_next_forward_is_caught():
    shared = {}

    def value(x):
        shared["slope"] = x.cos()
        return x.sin()

    assert check_grad(custom(value, lambda x: shared["slope"]), draw(3)).verdict == "fail"


def test_the_check_works_under_no_grad():
    with torch.no_grad():
        assert assert_grad(torch.sin, draw(3), order=2)


def test_the_compiled_function_is_held_against_the_eager_one():
    def two_faced(x):
        return x.sin().detach() + 0 * x if torch.compiler.is_compiling() else x.sin()

    assert_grad(lambda x, y: (x @ y).tanh(), draw(2, 3), draw(3), compiled=FAST_COMPILER)
    report = check_grad(two_faced, draw(3), compiled=FAST_COMPILER)
    assert "compiled run 1 differs from the eager one: the gradient of x" in str(report)


def test_compiled_true_uses_torch_compile(monkeypatch):
    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend="eager"))
    report = check_grad(lambda x: x + torch.compiler.is_compiling(), draw(3), compiled=True)
    assert "compiled run 1 differs" in str(report)


def test_a_compiler_of_ones_own_still_compiles_after_many_checks():
    def doubling(graph, inputs):
        return lambda *args: tuple(2 * output for output in graph(*args))

    compiler = functools.partial(torch.compile, backend=doubling)
    functions = [
        getattr(torch, name)
        for name in ["sin", "cos", "exp", "tanh", "erf", "atan", "neg", "sinh", "cosh", "square"]
    ]
    assert not any(check_grad(f, draw(3), compiled=compiler) for f in functions)


def test_a_stopped_input_must_give_no_tangent():
    options = {"stopped": 1, "modes": "forward"}
    assert_grad(lambda x, y: x * y.detach(), draw(3), draw(3), **options)
    assert "gives a tangent" in str(check_grad(torch.mul, draw(3), draw(3), **options))


def test_a_check_inside_inference_mode_still_has_gradients():
    with torch.inference_mode():
        x, mask = draw(3, 4), draw(3, 4, seed=1)
        assert_grad(torch.mul, x, mask, wrt=0)
        assert check_grad(custom(torch.sin, torch.sin), x).verdict == "fail"
        assert torch.is_inference_mode_enabled()


def test_a_lazy_module_makes_its_parameters_first():
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.LazyLinear(2), torch.nn.Tanh())
    assert "input 0.weight: agrees" in str(assert_grad(model, draw(3, 4, dtype=torch.float32)))
