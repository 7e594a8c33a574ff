package smtptool

import (
	"net/textproto"
	"regexp"
	"slices"
	"strings"

	"github.com/semelhq/semel/classifier"
)

// enhancedCode is the status of RFC 3463, with which a server's words may begin.
var enhancedCode = regexp.MustCompile(`^[245]\.\d{1,3}\.\d{1,3}\b`)

// A stage is how far a session has come.
type stage uint8

const (
	signingIn    stage = iota // nothing of the mail has been told
	namingSender              // only the sender has been told
	offering                  // the server cannot deliver yet
	ended                     // the final dot may have left
)

// verdict is the default for a reply at this stage.
func (s stage) verdict(answer *textproto.Error, fixedSender bool) classifier.Verdict {
	const signInFirst = 530
	switch class := answer.Code / 100; {
	case class == 5 && (s == signingIn || answer.Code == signInFirst):
		return classifier.Fatal
	case class == 5 && fixedSender && (s == namingSender || blamesSender(answer)):
		return classifier.Fatal
	case class == 5:
		return classifier.Semantic
	case s < ended, class == 4 && !mayFollowDelivery(answer):
		return classifier.Transient
	case class == 2:
		return classifier.Succeeded
	}
	return classifier.Unknown
}

// blamesSender reports whether a later refusal is about the sender. Postfix, by default,
// accepts any sender, and refuses it only in its answer to the first recipient.
func blamesSender(answer *textproto.Error) bool {
	const badMailbox, badSystem = "5.1.7", "5.1.8"
	return slices.Contains([]string{badMailbox, badSystem}, enhancedCode.FindString(answer.Msg)) || strings.Contains(answer.Msg, "Sender address rejected")
}

// mayFollowDelivery reports whether a 4xx to the final dot tells of a breakdown, and not of a decision to
// refuse. A server that has passed the mail to a filter or a next hop, and lost that one's reply, answers so.
func mayFollowDelivery(answer *textproto.Error) bool {
	const closing, localError, networkTrouble = 421, 451, "4.4."
	return answer.Code == closing || answer.Code == localError || strings.HasPrefix(answer.Msg, networkTrouble)
}
