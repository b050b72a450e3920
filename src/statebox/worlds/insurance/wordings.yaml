report_hail:
  train:
    en: ["Hail damaged my car on {day}. Please file a claim on policy {policy}.", "I want to claim on {policy} for hail dents from {day}."]
    zh-Hant: 我的車在 {day} 被冰雹砸壞，請用保單 {policy} 申請理賠。
    zh-Hans: 我的车在 {day} 被冰雹砸坏，请用保单 {policy} 报案理赔。
  test:
    en: The storm on {day} dropped ice like golf balls and my bonnet is covered in dents. Can you put it through {policy}?
    zh-Hant: "{day} 那場暴風雨下了大冰塊，引擎蓋全是凹痕，{policy} 可以出險嗎？"
    zh-Hans: "{day} 那场暴风雨下了大冰块，引擎盖全是坑，{policy} 可以出险吗？"
pay_claim:
  train:
    en: ["Please pay out claim {claim}.", "My theft claim {claim} has been assessed. I'd like the money now."]
    zh-Hant: 請支付理賠案 {claim} 的賠款。
    zh-Hans: 请支付理赔案 {claim} 的赔款。
  test:
    en: The assessor finished with {claim} days ago and nothing has reached my account. Settle it, please.
    zh-Hant: "{claim} 早就估完價了，錢卻還沒入帳，麻煩結案付款。"
    zh-Hans: "{claim} 早就定完损了，钱却还没到账，麻烦结案付款。"
book_repair:
  train:
    en: ["Book a repair for claim {claim} at any garage in {town}.", "Can the car from {claim} be fixed in {town}? You pick the garage."]
    zh-Hant: 理賠案 {claim} 請在 {town} 安排維修，哪家車廠都可以。
    zh-Hans: 理赔案 {claim} 请在 {town} 安排维修，哪家修理厂都可以。
  test:
    en: I work in {town}, so that's where I'd like {claim} mended. Whichever workshop you suggest suits me.
    zh-Hant: 我在 {town} 上班，{claim} 的車想送那邊修，店家由你們挑。
    zh-Hans: 我在 {town} 上班，{claim} 的车想送那边修，店家由你们挑。
add_driver:
  train:
    en: ["Please add the driver with licence {licence} to policy {policy}.", "My cousin needs to be on {policy}. The licence is {licence}."]
    zh-Hant: 請把駕照 {licence} 的駕駛人加進保單 {policy}。
    zh-Hans: 请把驾照 {licence} 的驾驶人加进保单 {policy}。
  test:
    en: My lodger will be sharing the car, so {policy} should cover the holder of {licence} too.
    zh-Hant: 室友以後會跟我共用車，{policy} 也要保到駕照號碼 {licence} 的人。
    zh-Hans: 室友以后会跟我共用车，{policy} 也要保到驾照号码 {licence} 的人。
lower_deductible:
  train:
    en: ["Lower the deductible on policy {policy} to ${deductible}, please.", "I want a ${deductible} deductible on {policy}."]
    zh-Hant: 請把保單 {policy} 的自負額降到 {deductible} 美元。
    zh-Hans: 请把保单 {policy} 的免赔额降到 {deductible} 美元。
  test:
    en: I'd sooner pay more each month and bear only the first ${deductible} of a loss. Change {policy} that way.
    zh-Hant: 我寧願月繳多一點，出事時只自付 {deductible} 美元，{policy} 請照這樣調整。
    zh-Hans: 我宁愿月缴多一点，出事时只自付 {deductible} 美元，{policy} 请照这样调整。
cancel_policy:
  train:
    en: ["Please cancel policy {policy}.", "I'm switching insurer. End {policy} and refund what's left."]
    zh-Hant: 請幫我取消保單 {policy}。
    zh-Hans: 请帮我取消保单 {policy}。
  test:
    en: I've given up driving, so I have no more use for {policy}. Close it and return the unused months.
    zh-Hant: 我不開車了，{policy} 要退保，沒用到的月份請退給我。
    zh-Hans: 我不开车了，{policy} 要退保，没用到的月份请退给我。
reinstate_policy:
  train:
    en: ["Policy {policy} has lapsed. Please reinstate it.", "I missed payments on {policy}. Charge me and turn it back on."]
    zh-Hant: 保單 {policy} 停效了，請幫我復效。
    zh-Hans: 保单 {policy} 失效了，请帮我复效。
  test:
    en: I was abroad and let {policy} run out by accident. I'll pay whatever I owe to be covered again.
    zh-Hant: 我出國時不小心讓 {policy} 斷了，欠的保費我會補，請恢復保障。
    zh-Hans: 我出国时不小心让 {policy} 断了，欠的保费我会补，请恢复保障。
vehicle_and_driver:
  train:
    en: ["On policy {policy}, remove the car {plate} and add the driver with licence {licence}.", "Two changes to {policy}: add licence {licence}, and take off {plate}."]
    zh-Hant: 保單 {policy} 請移除車牌 {plate} 的車，並加入駕照 {licence} 的駕駛人。
    zh-Hans: 保单 {policy} 请移除车牌 {plate} 的车，并加入驾照 {licence} 的驾驶人。
  test:
    en: I sold {plate}, so it can come off {policy}. While you're there, put my partner on it, licence {licence}.
    zh-Hant: "{plate} 賣掉了，可以從 {policy} 拿掉；順便把我另一半加上去，駕照是 {licence}。"
    zh-Hans: "{plate} 卖掉了，可以从 {policy} 拿掉；顺便把我爱人加上去，驾照是 {licence}。"
hire_car:
  unseen:
    en: A hire car has cost me ${spent} because of {claim}. Will you reimburse it?
    zh-Hant: 因為 {claim}，我租代步車花了 {spent} 美元，可以請款嗎？
    zh-Hans: 因为 {claim}，我租代步车花了 {spent} 美元，可以报销吗？
send_tow:
  unseen:
    en: I've broken down {miles} miles from home and need towing all the way back. My cover is {policy}.
    zh-Hant: 車子在離家 {miles} 英里的地方拋錨，需要一路拖回去，保單是 {policy}。
    zh-Hans: 车子在离家 {miles} 英里的地方抛锚，需要一路拖回去，保单是 {policy}。
