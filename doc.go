// Package semel makes what an agent asks for take effect at most once.
//
// A [Client] publishes intents to NATS JetStream and hears what became of them.
// An [Executor] records them in PostgreSQL and calls their tools: a [Func] for
// an effect at a provider, or a [TxFunc] for one in a PostgreSQL transaction.
// No attempt starts without a recorded reason why it cannot repeat an effect.
//
// Package intent has the types that both sides exchange, package tool has a
// tool's contract and policy, and package semeltest runs all of it in a test.
//
// Importing this package links neither the NATS server, cobra nor CEL.
package semel
