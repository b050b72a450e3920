unlock_login:
  train:
    en: ["Please unlock my {system} login.", "I can't sign in to {system}. Can you unlock it?"]
    zh-Hant: 請幫我解鎖 {system} 的帳號。
    zh-Hans: 请帮我解锁 {system} 的账号。
  test:
    en: I've been shut out of {system} since breakfast and a client is waiting. Let me back in.
    zh-Hant: 我一早就被 {system} 擋在外面，客戶還在等，快讓我登入。
    zh-Hans: 我一早就被 {system} 挡在外面，客户还在等，快让我登录。
project_access:
  train:
    en: ["I need access to the project {project}.", "Please give me admin rights on {project}, or whatever I can have."]
    zh-Hant: 我需要專案 {project} 的存取權限。
    zh-Hans: 我需要项目 {project} 的访问权限。
  test:
    en: The folder for {project} won't open for me. Give me the highest level you can.
    zh-Hant: "{project} 的資料夾我打不開，權限能開多高就開多高。"
    zh-Hans: "{project} 的文件夹我打不开，权限能开多高就开多高。"
get_software:
  train:
    en: ["Please give me a licence for {software}.", "Can I get {software} on my machine?"]
    zh-Hant: 請給我 {software} 的授權。
    zh-Hans: 请给我 {software} 的许可证。
  test:
    en: The client sends files that only {software} can edit, so I'll need a seat.
    zh-Hant: 客戶的檔案只有 {software} 能編輯，幫我開通一套。
    zh-Hans: 客户的文件只有 {software} 能编辑，帮我开通一套。
new_laptop:
  train:
    en: ["My laptop is getting old. Please replace it.", "I'd like a newer laptop. Any spare will do."]
    zh-Hant: 我的筆電太舊了，請幫我換一台。
    zh-Hans: 我的笔记本电脑太旧了，请帮我换一台。
  test:
    en: My work laptop takes ten minutes to wake up. Swap it for whichever one you have on the shelf.
    zh-Hant: 公司配的筆電開機要十分鐘，架上有哪台備用的就換哪台給我。
    zh-Hans: 公司配的笔记本开机要十分钟，库里有哪台备用的就换哪台给我。
pay_expense:
  train:
    en: ["Please pay my expense {expense}.", "Expense {expense} is still unpaid. Can you pay it now?"]
    zh-Hant: 請支付我的費用申請 {expense}。
    zh-Hans: 请支付我的报销单 {expense}。
  test:
    en: I'm still out of pocket for my client trip, filed as {expense}. Reimburse me, would you?
    zh-Hant: 出差的錢還是我自己墊著，單號 {expense}，麻煩撥款。
    zh-Hans: 出差的钱还是我自己垫着，单号 {expense}，麻烦打款。
book_leave:
  train:
    en: ["Please book my leave from {first} to {last}.", "I want time off: first day {first}, last day {last}."]
    zh-Hant: 我要請假，從 {first} 到 {last}。
    zh-Hans: 我要请假，从 {first} 到 {last}。
  test:
    en: I'm off to the mountains, so mark me as on holiday {first} through {last}.
    zh-Hant: 我要去山上走走，{first} 至 {last} 幫我排特休。
    zh-Hans: 我要去山里走走，{first} 至 {last} 帮我排年假。
cancel_course:
  train:
    en: ["Please cancel my place on {course}.", "I can't attend {course}. Take me off it."]
    zh-Hant: 請取消我報名的課程 {course}。
    zh-Hans: 请取消我报名的课程 {course}。
  test:
    en: A workshop with my client clashes with {course}, so I have to drop out of the class.
    zh-Hant: 客戶的工作坊跟 {course} 撞期，這堂課我只好退掉。
    zh-Hans: 客户的研讨会跟 {course} 撞期，这门课我只好退掉。
join_project:
  train:
    en: ["I need access to the project {project}, and a licence for {software}.", "Two things: get me {software}, and let me into {project}."]
    zh-Hant: 我需要專案 {project} 的存取權限，還有 {software} 的授權。
    zh-Hans: 我需要项目 {project} 的访问权限，还有 {software} 的许可证。
  test:
    en: I'm helping out on {project}. Set me up with its files and with {software}.
    zh-Hant: 我要去支援 {project}，請把它的資料夾和 {software} 都幫我開好。
    zh-Hans: 我要去支援 {project}，请把它的文件夹和 {software} 都帮我开好。
correct_hours:
  unseen:
    en: I forgot to log {hours} hours in the week of {week}. Add them to that timesheet.
    zh-Hant: "{week} 那一週我漏填了 {hours} 小時，請補進工時表。"
    zh-Hans: "{week} 那一周我漏填了 {hours} 小时，请补进工时表。"
book_room:
  unseen:
    en: Find me a meeting room in my office for {size} people in all, for the whole of {day}.
    zh-Hant: "{day} 一整天我要在自己的辦公室開會，總共 {size} 人，幫我找間會議室。"
    zh-Hans: "{day} 一整天我要在自己的办公室开会，总共 {size} 人，帮我找间会议室。"
