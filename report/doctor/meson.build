# These call dlopen, so whatever links them needs `dl` on a glibc before 2.34.
doctor_sources = files('command_doctor.c', 'binary.c', 'chart.c', 'environment.c', 'machine.c',
                       'probe.c', 'program.c', 'trial.c')
