/* PyTorch's functions that the library stands in front of. pytorch.S includes this too. */
#pragma once

#ifndef __ASSEMBLER__
/* Forgets where PyTorch's own functions are, if a module has gone. */
void pytorch_after_dlclose(void);
#endif

/* torch::autograd::Engine::execute. */
#define PYTORCH_BACKWARD \
    _ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_

#define PYTORCH_QUOTED(name) #name
#define PYTORCH_SPELLED(name) PYTORCH_QUOTED(name)
