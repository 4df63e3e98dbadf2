"""Recording as a user, at each paranoid level, with and without capabilities."""
import re

from support import perfdata
from vm.scenario import X86_KERNELS, on_kernels, script


@on_kernels(*X86_KERNELS)
class Privileges:
    def assertCommandHadNoCapabilities(self):
        sets = dict(re.findall(r"Cap(Inh|Prm|Eff|Amb):\s+(\w+)", self.stdout))
        self.assertEqual(sets, dict.fromkeys(("Inh", "Prm", "Eff", "Amb"), "0" * 16))

    @script(
        """
        ulimit -l 64
        as_user auxcap record -- workload trace 50000
    """
    )
    def test_defaults_fit_a_small_lock_limit(self):
        self.assertStatus(0)
        self.assertEqual({(o.user, o.kernel) for o in self.opens}, {(1, 0)})
        self.assertEqual([ring.size for ring in self.rings], [256 << 10] * 2)
        self.assertEqual(self.file.info()[8], 2)  # the task's own context switches
        self.assertNoLoss()

    @script(
        """
        ulimit -S -l 7680
        as_user auxcap record -q -m 128,4M -- true 2>refused
        ulimit -S -l 8192
        as_user auxcap record -q -m 128,4M -- true
    """
    )
    def test_lock_limit_is_exact(self):
        self.assertStatus(0)
        self.assertRegex(self.text("refused"), r"need 9.0 MiB of locked .*CAP_IPC_LOCK.*ulimit -l")

    @script("as_user auxcap record --scope kernel -- true")
    def test_kernel_needs_perfmon(self):
        self.assertStatus(125)
        self.assertIn("needs CAP_PERFMON while kernel.perf_event_paranoid is 2", self.stderr)
        self.assertFalse(self.path.exists())

    @script(
        """
        paranoid 1
        as_user auxcap record -- workload trace 5000 nap
    """
    )
    def test_level_1_allows_the_kernel_but_not_all_tasks(self):
        self.assertStatus(0)
        self.assertEqual({o.kernel for o in self.opens}, {1})
        self.assertTrue(self.file.of_type(perfdata.SWITCH))
        self.assertFalse(self.file.of_type(perfdata.SWITCH_CPU_WIDE))

    @script(
        """
        paranoid 3
        as_user --inh-caps +perfmon --ambient-caps +perfmon auxcap record -- true
    """
    )
    def test_debians_level_3_needs_more_than_perfmon(self):
        self.assertStatus(125)
        self.assertIn("need CAP_SYS_ADMIN while kernel.perf_event_paranoid is 3", self.stderr)
        self.assertEqual(self.stderr.count("error"), 1)

    @script(
        """
        as_user --inh-caps +perfmon,+ipc_lock --ambient-caps +perfmon,+ipc_lock \\
            auxcap record -m ,32M -- cat /proc/self/status
    """
    )
    def test_ambient_capabilities_are_used_and_not_passed_on(self):
        self.assertStatus(0)
        self.assertEqual({o.kernel for o in self.opens}, {1})
        self.assertCommandHadNoCapabilities()

    @script(
        """
        cp /usr/bin/auxcap /usr/bin/capable
        setcap cap_perfmon,cap_ipc_lock=p /usr/bin/capable
        as_user sh -c 'capable record -m ,32M -- cat /proc/self/status'
    """
    )
    def test_file_capabilities_are_raised_and_not_passed_on(self):
        self.assertStatus(0)
        self.assertEqual({o.kernel for o in self.opens}, {1})
        self.assertEqual([ring.size for ring in self.rings], [32 << 20] * 2)
        self.assertCommandHadNoCapabilities()

    @script(
        """
        cp /usr/bin/auxcap /usr/bin/capable
        setcap cap_perfmon,cap_ipc_lock=p /usr/bin/capable
        mkdir -m 755 roots; echo '[intel_pt]' >secret.ini; chmod 600 secret.ini
        as_user sh -c 'capable record -a -o roots/x true; capable record -p ./secret.ini true' \\
            2>refused
        as_user sh -c 'capable record -a -- cat /proc/self/status'
        stat -c %u perf.data >owner
    """
    )
    def test_with_file_capabilities_files_are_still_the_users(self):
        self.assertEqual(self.text("refused").count("Permission denied"), 2)
        self.assertEqual(self.text("owner"), "1000\n")
        self.assertCommandHadNoCapabilities()

    @script(
        """
        paranoid 3
        cp /bin/busybox /usr/bin/id-root && chmod 4755 /usr/bin/id-root
        as_user auxcap record -e soft_pt// -- workload fork 2 threads 2 spin 5 say done
        as_user auxcap record -qe soft_pt// -o x.data sh -c 'id-root; echo ran $?' >setuid 2>&1
    """
    )
    def test_soft_pt_needs_no_privilege(self):
        self.assertEqual(self.stdout, "done\n" * 4)
        summary = self.json("summary", self.path)
        self.assertEqual((len(summary["threads"]), summary["partial"]), (7, 0))
        self.assertTrue(self.file.of_type(perfdata.MMAP2))
        self.assertRegex(self.text("setuid"), r"ran \d+")
        self.assertIn("lose its privileges", self.text("setuid"))
