package suggest

import "testing"

func TestOnlyANearWordIsSuggested(t *testing.T) {
	known := []string{"Pod", "Secret", "ConfigMap"}
	for word, want := range map[string]string{"Pdo": "Pod", "pods": "Pod", "SECRTE": "Secret", "cnofigmpa": "ConfigMap", "Job": "", "Service": "", "": ""} {
		if got := Nearest(word, known); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
}
