namespace sandlot {}
