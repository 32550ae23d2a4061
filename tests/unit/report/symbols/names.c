/* Demangled and shortened names, case by case. */
#include "symbols/names.h"
#include "base/printable.h"
#include "base/util.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const shortened[][2] = {
    {"main", "main"},
    {"(graph launch)", "(graph launch)"},
    {"ns::Grid<float, 3>::resize(unsigned long) const", "ns::Grid::resize"},
    {"unsigned int const* ns::find<int>(int (*)(int))", "ns::find"},
    {"(anonymous namespace)::load[abi:cxx11](int)", "load"},
    {"void a::(anonymous namespace)::b<c::(anonymous namespace)::d>()", "a::b"},
    {"std::__cxx11::basic_string<char>::~basic_string()", "std::basic_string::~basic_string"},
    {"thrust::THRUST_300001_SM_750_NS::device_vector<int>::resize(int)",
     "thrust::device_vector::resize"},
    {"void cub::CUB_300001_SM_750_NS::detail::EmptyKernel<void>()", "cub::detail::EmptyKernel"},
    {"cuda::std::__4::move(int)", "cuda::std::move"},
    {"run(int)::{lambda(float)#2}::operator()(float) const", "run::{lambda#2}"},
    {"auto A::f() const::{lambda(auto:1)#1}::operator()<int>(int) const", "A::f::{lambda#1}"},
    {"f()::{lambda()#1}::operator()() const::{lambda()#2}::operator()() const",
     "f::{lambda#1}::{lambda#2}"},
    {"Functor::operator()(int) &&", "Functor::operator()"},
    {"Matrix<int>::operator[](int)", "Matrix::operator[]"},
    {"Log& operator<< <int>(Log&, int)", "operator<<"},
    {"Ptr<A>::operator->() const", "Ptr::operator->"},
    {"Managed::operator new[](unsigned long)", "Managed::operator new[]"},
    {"Flag::operator unsigned int() const", "Flag::operator unsigned int"},
    {"operators::apply(int)", "operators::apply"},
    {"std::enable_if<(3)<(4), void>::type pick<3>()", "pick"},
    {"std::enable_if<((3)>(4)), void>::type pick<3>()", "pick"},
    {"decltype ({parm#1}->x) get<A>(A*)", "get"},
    {"__pyx_f_4cupy_5_core_7_kernel__get_out_args(_object*)", "cupy._core._kernel._get_out_args"},
    {"__pyx_pw_4cupy_5_core_7_kernel_5ufunc_7__call__", "cupy._core._kernel.ufunc.__call__"},
    {"broken<(", "broken"},
};

static const char *const demangled[][2] = {
    {"_Z5scaleIfEvPT_i", "void scale<float>(float*, int)"},
    {"_ZL4stepi.constprop.0.isra.0", "step(int)"},
    {"step.cold", "step"},
    {"main._omp_fn.0", "main._omp_fn.0"},
    {"f", "f"},
    {"_Znot mangled\033", "_Znot mangled\\x1b"},
};

static int failures;

static void expect(const char *input, char *got, const char *wanted)
{
    if (strcmp(got, wanted) != 0) {
        printf("%.200s\n  gave %.200s\n  not  %.200s\n", input, got, wanted);
        failures++;
    }
    free(got);
}

static void long_names_are_demangled(void)
{
    char *name = compose("n%02000d", 0), *symbol = compose("_Z2001%sv", name);
    char *wanted = compose("%s()", name);
    expect(symbol, name_demangle(symbol), wanted);
    free(name);
    free(symbol);
    free(wanted);
}

/* Each parameter is a pair of the one before: 2^34 bytes in full. */
static void exploding_names_stay_mangled(void)
{
    char symbol[1024] = "_Z1f1A1PIS_S_E", *end = symbol + strlen(symbol);
    for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVW"; *digit; digit++)
        end += sprintf(end, "S0_IS%c_S%c_E", *digit, *digit);
    expect(symbol, name_demangle(symbol), symbol);
}

int main(void)
{
    printable_init();
    for (size_t i = 0; i < LENGTH(shortened); i++)
        expect(shortened[i][0], name_shorten(shortened[i][0]), shortened[i][1]);
    for (size_t i = 0; i < LENGTH(demangled); i++)
        expect(demangled[i][0], name_demangle(demangled[i][0]), demangled[i][1]);
    long_names_are_demangled();
    exploding_names_stay_mangled();
    return failures != 0;
}
