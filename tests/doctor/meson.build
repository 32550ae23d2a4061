# The doctor has no threads, and ThreadSanitizer makes its many short processes slow.
if get_option('b_sanitize') == 'thread'
  subdir_done()
endif

broken_driver = shared_library('cuda', 'broken.c', dependencies: cuda_headers, soversion: '1')

test('doctor', find_program('python3'),
  args: ['-B', files('test_doctor.py'), gpushim, libgpushim, sim_library, sim_old, broken_driver],
  suite: 'doctor', timeout: 300)
