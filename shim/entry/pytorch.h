/* What pytorch.c and pytorch.S share. */
#pragma once

/* torch::autograd::Engine::execute. */
#define PYTORCH_BACKWARD \
    _ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_

#define PYTORCH_QUOTED(name) #name
#define PYTORCH_SPELLED(name) PYTORCH_QUOTED(name)
