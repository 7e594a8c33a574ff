package ledger

// LockID lets a test stand in for another executor.
var LockID = lockID
