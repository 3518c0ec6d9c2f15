//go:build e2e && unix

package e2e

import "testing"

// TestDefaultStack shares one cluster. Each step leaves it ready, with the default profile.
func TestDefaultStack(t *testing.T) {
	t.Parallel()
	s, step := newStack(t, "default"), steps{t}
	s.ok(t, "up")

	step.do("what up recorded", s.testRecord)
	step.do("the tuning reaches each process", s.testTuningArrives)
	step.do("the tuned cluster is like stock kind's", s.testTunedIsFaithful)
	step.do("dns", s.testDNS)
	step.do("etcd", s.testEtcd)
	step.do("env and exec", s.testEnvAndExec)
	step.do("logs and list", s.testLogsAndList)
	step.do("kubeconfig", s.testKubeconfig)
	step.do("reset", s.testReset)
	step.do("reset fails before it wipes on a full disk", s.testResetOnAFullDisk)
	step.do("a closed pipe does not stop a reset", s.testResetIntoAClosedPipe)
	step.do("another home leaves it alone", s.testDownFromAnotherHome)
	step.do("down needs a record that it can read", s.testDownWithAnUnreadableRecord)
	step.do("somebody's owned object keeps a namespace", s.testOwnedObjectsKeepANamespace)
	step.do("commands wait for each other", s.testTurns)

	step.do("run leaves a stack that was there", s.testRunOnAStackThatIsThere)
	step.doIfSlow("go test's packages run one at a time", s.testPackagesTakeTurns)
	step.do("devstacktest uses exec's stack, and reports a failure", s.testGoTestsInsideExec)
	step.doIfSlow("devstacktest with tests that go wrong", s.testGoTestsThatGoWrong)
	step.do("reports", s.testReports)
	step.do("refusals change nothing", s.testRefusals)
	step.do("a profile file", s.testProfileFile)
	step.doIfSlow("etcd off and on", s.testWithoutEtcd)
	step.doIfSlow("kcp added in place and removed", s.testKCPInPlace)

	step.do("a check creates objects and deletes them", s.testCheckThatCreates)
	step.do("checks can fail", s.testChecksFail)
	step.doIfSlow("a failed wait explains itself", s.testFailedWait)
	step.doIfSlow("a killed wipe is not repeated", s.testKilledWipe)
	step.do("a stopped stack resumes", s.testResume)

	step.do("down removes the merged context and the rest", func(t *testing.T) {
		s.mergeIntoUserKubeconfig(t)
		s.downLeavesNothing(t, "--all")
		s.wantUserContexts(t, "work")
	})
}
