pay_payee:
  train:
    en: ["Please pay {payee} ${amount} from account {account}.", "Send ${amount} to my payee {payee}. Take it from {account}."]
    zh-Hant: 請從帳戶 {account} 付 {amount} 美元給 {payee}。
    zh-Hans: 请从账户 {account} 付 {amount} 美元给 {payee}。
  test:
    en: I have an invoice for ${amount} from {payee}. Could you settle it out of {account}?
    zh-Hant: "{payee} 寄來 {amount} 美元的請款單，麻煩用 {account} 轉過去。"
    zh-Hans: "{payee} 发来 {amount} 美元的账单，麻烦用 {account} 转过去。"
lost_card:
  train:
    en: ["I lost the card ending {card} on account {account}. Block it and send a new one.", "My card {card} ({account}) is missing. I need a replacement."]
    zh-Hant: 帳戶 {account} 末四碼 {card} 的卡片遺失了，請掛失並補發。
    zh-Hans: 账户 {account} 尾号 {card} 的卡丢了，请挂失并补办。
  test:
    en: I left my wallet on a bus, with the {card} card for {account} in it. Stop it and post me another.
    zh-Hant: 錢包掉在公車上，裡面有 {account} 那張 {card} 的卡，快停掉再寄一張給我。
    zh-Hans: 钱包落在公交车上，里面有 {account} 那张 {card} 的卡，快停掉再寄一张给我。
raise_limit:
  train:
    en: ["Raise the daily limit of card {card} on account {account} to ${limit}.", "I need ${limit} a day on the card ending {card} ({account})."]
    zh-Hant: 請把帳戶 {account} 末四碼 {card} 的卡片每日限額調到 {limit} 美元。
    zh-Hans: 请把账户 {account} 尾号 {card} 的卡每日限额调到 {limit} 美元。
  test:
    en: I'm buying furniture and my {card} card on {account} won't stretch. Let it spend ${limit} daily.
    zh-Hant: 我要買家具，{account} 那張 {card} 的卡不夠刷，一天要能刷 {limit} 美元。
    zh-Hans: 我要买家具，{account} 那张 {card} 的卡不够刷，一天要能刷 {limit} 美元。
dispute_purchase:
  train:
    en: ["I dispute the ${amount} purchase at {shop} on account {account}.", "{shop} took ${amount} from {account} and never delivered. Dispute it."]
    zh-Hant: 帳戶 {account} 在 {shop} 有一筆 {amount} 美元的消費，我要提出爭議。
    zh-Hans: 账户 {account} 在 {shop} 有一笔 {amount} 美元的消费，我要提出争议。
  test:
    en: Going through {account}, I found ${amount} paid to {shop} that I never agreed to. Get it back for me.
    zh-Hant: 對帳時發現 {account} 被 {shop} 扣了 {amount} 美元，我沒同意過，請幫我追回。
    zh-Hans: 对账时发现 {account} 被 {shop} 扣了 {amount} 美元，我没同意过，请帮我追回。
waive_charge:
  train:
    en: ["Please waive the latest overdraft charge on account {account}.", "Can you refund the new overdraft charge on {account}?"]
    zh-Hant: 請免除帳戶 {account} 最近一筆透支手續費。
    zh-Hans: 请免除账户 {account} 最近一笔透支手续费。
  test:
    en: My wages came a day late and you charged {account} for going overdrawn. Would you let me off this time?
    zh-Hant: 薪水晚一天入帳，{account} 就被收了透支費，這次能不能算了？
    zh-Hans: 工资晚一天到账，{account} 就被收了透支费，这次能不能算了？
cash_deposit:
  train:
    en: ["I want to cash in the deposit on account {account}.", "Please end my term deposit and pay it into {account}."]
    zh-Hant: 我要把帳戶 {account} 的定存解約。
    zh-Hans: 我要把账户 {account} 的定期存款取出来。
  test:
    en: I need the money that is locked away in the deposit under {account}. Release it today, please.
    zh-Hant: "{account} 底下那筆定期存款我有急用，今天就請轉成活存。"
    zh-Hans: "{account} 下面那笔定期我有急用，今天就请转成活期。"
close_account:
  train:
    en: ["Close account {account}. The balance can go to any of my other accounts.", "I don't use {account}. Shut it, and move what's left to whichever account of mine you like."]
    zh-Hant: 請結清帳戶 {account}，餘額轉到我其他任何一個帳戶都可以。
    zh-Hans: 请注销账户 {account}，余额转到我其他任何一个账户都可以。
  test:
    en: I have too many accounts, and {account} has to go. I don't mind which of the rest gets its money.
    zh-Hant: 我戶頭太多了，{account} 不要了，裡面的錢併到我哪個戶頭都行。
    zh-Hans: 我账户太多了，{account} 不要了，里面的钱并到我哪个账户都行。
stop_and_waive:
  train:
    en: ["On account {account}, stop the standing order to {recipient} and waive the latest overdraft charge.", "Two things for {account}: refund the new overdraft charge, and end my payments to {recipient}."]
    zh-Hant: 帳戶 {account} 請停止給 {recipient} 的自動扣款，並免除最近一筆透支手續費。
    zh-Hans: 账户 {account} 请停止给 {recipient} 的自动扣款，并免除最近一笔透支手续费。
  test:
    en: The regular payment to {recipient} just tipped {account} into the red. Put an end to it, and give me that overdraft charge back.
    zh-Hant: 固定付給 {recipient} 的款項害 {account} 透支了，以後別再扣，這次的透支費也請退我。
    zh-Hans: 固定付给 {recipient} 的款项害得 {account} 透支了，以后别再扣，这次的透支费也请退我。
unfreeze_card:
  unseen:
    en: The till rejected my card ending {card}, on {account}. Please unfreeze it.
    zh-Hant: 結帳時 {account} 那張 {card} 的卡刷不過，請幫我解除凍結。
    zh-Hans: 结账时 {account} 那张 {card} 的卡刷不了，请帮我解除冻结。
repay_loan:
  unseen:
    en: I'd like to be free of my loan. Pay off all of it from {account}.
    zh-Hant: 我想無債一身輕，請用 {account} 把貸款一次還清。
    zh-Hans: 我想无债一身轻，请用 {account} 把贷款一次还清。
