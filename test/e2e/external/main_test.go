package external_test

import (
	"testing"

	"github.com/tidemark/tidemark/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
