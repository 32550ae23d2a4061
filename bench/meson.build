executable('replay', 'replay.c', dependencies: model_heap)
executable('scaling', 'scaling.c', dependencies: kit)
executable('stacks', 'stacks.c', dependencies: kit)

if nvcc.found()
  foreach name : ['programs', 'launch', 'full', 'pair', 'objects', 'copies', 'applications']
    gpu_programs += custom_target('bench-' + name, input: name + '.cu', output: name,
      command: [nvcc_command, '-O3', '-lcuda'], depfile: name + '.d')
  endforeach

  # PyTorch's and RMM's allocators join the comparison where their wheels are installed.
  wheels = get_option('peer_wheels')
  if wheels == ''
    wheels = run_command('python3', '-c', 'import sysconfig; print(sysconfig.get_path("platlib"))',
      check: true).stdout().strip()
  endif
  foreach name, peer : {
    'torch': {
      'needs': 'torch/lib/libc10_cuda.so',
      'flags': ['-I' + wheels / 'torch/include', '-L' + wheels / 'torch/lib', '-lc10_cuda', '-lc10'],
    },
    'rmm': {
      'needs': 'librmm/lib64/librmm.so',
      'flags': [
        '-I' + wheels / 'librmm/include', '-I' + wheels / 'librmm/include/rapids',
        '-I' + wheels / 'rapids_logger/include', '-L' + wheels / 'librmm/lib64', '-lrmm',
        '-L' + wheels / 'rapids_logger/lib64', '-lrapids_logger',
        '-Xlinker=-rpath=@0@/librmm/lib64:@0@/rapids_logger/lib64'.format(wheels),
        '-DLIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE',
      ],
    },
  }
    if fs.is_file(wheels / peer['needs'])
      gpu_programs += custom_target('bench-peer-' + name, input: 'peer_@0@.cpp'.format(name),
        output: 'peer-@0@.so'.format(name), depfile: 'peer-@0@.d'.format(name),
        command: [nvcc_command, '-O3', '-DNDEBUG', '-shared', '-Xcompiler=-fPIC', '-cudart=shared',
                  peer['flags']])
    endif
  endforeach

  alias_target('gpu-programs', gpu_programs)
endif
