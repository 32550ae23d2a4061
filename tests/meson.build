# The simulated driver comes first: everything else links against it.
subdir('gpu')
subdir('report')
subdir('unit')
