# The host code is not optimised, so that every tool finds the same line for a call.
example_driver = executable('driver', 'driver.c', dependencies: sim_cuda,
  override_options: ['optimization=0'])
executable('own-pool', 'own_pool.c', dependencies: sim_cuda, include_directories: '../include',
  override_options: ['optimization=0'])

if not nvcc.found()
  subdir_done()
endif

foreach name, recipe : {
  'runtime-static': ['runtime.cu', '-cudart=static'],
  'runtime-shared': ['runtime.cu', '-cudart=shared'],
  'thrust': ['thrust.cu', []],
  'slow-reduction': ['slow_reduction.cu', []],
  'scatter': ['scatter.cu', []],
  'cublas': ['cublas.cu', '-lcublas'],
}
  gpu_programs += custom_target('example-' + name, input: recipe[0], output: name,
    command: [nvcc_command, recipe[1]], depfile: name + '.d')
endforeach
